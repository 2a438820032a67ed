use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use crate::protocol::{self, Message};
use crate::{Host, LIMITS, Limits};

/// Its tool `fail` fails, and any other returns its arguments. It notes what it is told.
#[derive(Default)]
struct Echo {
    answers: RefCell<VecDeque<String>>,
    told: RefCell<Vec<String>>,
}

impl Host for Echo {
    fn send(&self, message: &str) {
        let answer = |id, is_ok, value: &str| self.answers.borrow_mut().push_back(protocol::answer(id, is_ok, value));
        let told = match serde_json::from_str(message).unwrap() {
            Message::Call(call) => {
                let is_ok = call.tool != "fail";
                answer(call.id, is_ok, if is_ok { call.args.get() } else { r#""it broke""# });
                assert!(self.answers.borrow().len() <= LIMITS.calls_at_once);
                format!("{}/{}", call.server.unwrap_or_default(), call.tool)
            }
            Message::Read { id, name } => return answer(id, true, &format!("{name:?}")),
            Message::Wait { id, .. } => return answer(id, true, "null"),
            Message::Log(text) => format!("log {text}"),
            Message::Done(done) if done.late_calls > 0 => format!("{} late", done.late_calls),
            Message::Done(done) if !done.missing_fields.is_empty() => format!("missing {:?}", done.missing_fields),
            Message::Done(done) => format!("= {}", done.value.unwrap_or("nothing".to_owned())),
            Message::Failed(failure) => format!("line {}: {}", failure.line.unwrap_or_default(), failure.cause),
        };
        self.told.borrow_mut().push(told);
    }

    fn receive(&self) -> Option<String> {
        self.answers.borrow_mut().pop_front()
    }
}

fn run_within(limits: Limits, code: &str) -> String {
    let host = Rc::new(Echo::default());
    crate::run(code, limits, host.clone());
    host.told.take().join(" | ")
}

/// Each script must give a transcript that starts with its text.
#[track_caller]
fn check(limits: Limits, cases: &[(&str, &str)]) {
    let outcomes = cases.iter().map(|(code, start)| (code, start, run_within(limits, code)));
    let wrong: Vec<_> = outcomes.filter(|(_, start, told)| !told.starts_with(*start)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_way_to_write_a_script_gives_its_value_and_runs_it_once() {
    let ways = [
        "return (CALL).n",
        "const result = CALL;\nresult.n; // the count",
        "const r = CALL\nr\n  .n\n",
        "const r = CALL; if (!r) return 0; r.n",
        "r = CALL\nfor (const x of [])\n  f(x)\nr.n",
        "```js\nreturn (CALL).n;\n```",
        "\u{feff}Here it is:\r\n```javascript\r\nconst r = CALL;\r\nr.n\r\n```\r\nThat's all.",
        "```js return (CALL).n ```",
        "```\n(CALL).n",
        "const fence = '```'; return (CALL).n",
        "async () => (CALL).n",
        "async function (tools) { return (CALL).n }",
        "async function run({ tools }) {\n  return (CALL).n;\n}",
        "(async () => { return (CALL).n })();",
        "async function main() { return (CALL).n }\nmain();",
        "async function main() { return (CALL).n }\n(async () => await main())()",
        "async function main() { return n(CALL, 'main') }\nfunction n(r) { return r.n }",
        "const main = async () => { return (CALL).n };",
        "export default async function () { return (CALL).n }",
        "export async function main() { return (CALL).n }",
        "async function main() { return (CALL).n }\nmodule.exports = { main };",
        "#!/usr/bin/env node\nasync function go(ctx) { return (CALL).n }",
        "let r\ndo {\n  r = CALL\n}\nwhile (!r)\nfor (\nlet i = 0; i < 1; i++)\n  if (i)\n    return 0\nreturn r.n",
        "module.exports = async () => (CALL).n;",
        "return n(CALL);\nfunction n(r) { return r.n }\nasync function spare() { await tools.s.other() }",
        "await new Promise(done => setTimeout(done, 5)); (CALL).n",
    ];
    let scripts = ways.map(|way| way.replace("CALL", "await tools.s.t({n: 7})"));
    check(LIMITS, &scripts.each_ref().map(|script| (script.as_str(), "s/t | = 7")));
}

#[test]
fn values_and_names_reach_the_host_as_they_were_meant() {
    check(
        LIMITS,
        &[
            ("const a = 1, b = 2;\n{a, b}", r#"= {"a":1,"b":2}"#),
            ("for (const n of [1, 2])\n  await tools.s.t({n})", "s/t | s/t | = nothing"),
            ("await tools.s.t(); function spare() { tools.s.other() }", "s/t | = nothing"),
            ("async function drop() { await tools.s.t() }\nconsole.log('dry'); // drop()", "log dry | = nothing"),
            ("async function drop() { await tools.s.t() }\nreturn;", "= nothing"),
            ("function drop(rows) { tools.s.t() }", "= nothing"),
            (
                "try {\n  null.a\n} catch (error) { console.error(error) }",
                "log TypeError: cannot read property 'a' of null (line 2)",
            ),
            ("let p = tools.s.t();\nif (p) await p; [2, 1].sort().filter(n => n > 1)", "s/t | = [2]"),
            ("tools.s.t", "= function"),
            (r#"await tools["my-crm"].a.b(); await tools.bare(); await result("sp_1")"#, "my-crm/a.b | /bare | = sp_1"),
            ("console.log('a', [new Set([1])], new Map([['k', NaN]])); null", r#"log a [[1]] {"k":"NaN"} | = null"#),
            ("'\\ud83d'", "= \u{fffd}"),
            ("try { await tools.s.fail() } catch (error) { return error.message }", "s/fail | = it broke"),
            (
                "(await Promise.allSettled([tools.s.fail(), tools.s.t()]))[0]",
                r#"s/fail | s/t | = {"status":"rejected","reason":"Error: it broke"}"#,
            ),
            ("await Promise.race([tools.s.t(), tools.s.t()])", "s/t | s/t | 1 late"),
            (
                "[typeof std, typeof os, typeof process, typeof fetch, typeof require].every(t => t == 'undefined')",
                "= true",
            ),
        ],
    );
    let many = run_within(LIMITS, "(await Promise.all(Array.from({length: 50}, (_, n) => tools.s.t({n})))).at(-1).n");
    assert_eq!(many, "s/t | ".repeat(50) + "= 49");
}

#[test]
fn a_field_that_a_result_has_nowhere_is_noted() {
    let rows = "const {rows} = await tools.s.t({rows: [{id: 1}, {id: 2, note: 'a'}], by: {}});";
    let scripts =
        ["rows.map(r => r.amount + r.id)", "rows.map(r => [r.note, {...r}, r instanceof Object, r[7]]).length"];
    let [guessed, right] = scripts.map(|script| run_within(LIMITS, &format!("{rows} {script}")));
    assert_eq!((&*guessed, &*right), (r#"s/t | missing ["amount"]"#, "s/t | = 2"));
}

#[test]
fn big_integers_survive() {
    check(
        LIMITS,
        &[
            ("await tools.s.t({id: -1234567890123456789})", r#"s/t | = {"id":-1234567890123456789}"#),
            (
                "const {id} = await tools.s.t({id: 9007199254740993}); `${id} ${id === 9007199254740993}`",
                "s/t | = 9007199254740993 true",
            ),
            (
                "JSON.stringify(JSON.parse('[1234567890123456789, 0.1234567890123456]'))",
                "= [1234567890123456789,0.1234567890123456]",
            ),
            (
                "['1234567890123456789', 9007199254740991 - 1, 5 / 1000000000000000000]",
                r#"= ["1234567890123456789",9007199254740990,5e-18]"#,
            ),
            ("JSON.parse('[1234567890123456789]', (key, value) => value)", "= [1234567890123456789]"),
            ("1234567890123456789 + 1", "line 1: TypeError: cannot convert BigInt to number. An integer past 2^53"),
        ],
    );
}

#[test]
fn a_failure_has_its_line() {
    check(
        LIMITS,
        &[
            ("await tools.s.t();\n\nawait tools.s.fail();\nawait tools.s.t()", "s/t | s/fail | line 3: it broke"),
            ("```js\nconst a = null;\na.b\n```", "line 3: TypeError"),
            ("await tools.s.t();\nJSON.parse('{')", "s/t | line 2: SyntaxError"),
            ("await tools.s.t();\nconst = 1", "line 2: SyntaxError"),
            ("const rows = await tools.s.t();\nlet a = 1\nconst {name} = rows.data;\nname", "s/t | line 3: TypeError"),
            ("const a = '```';\n1;\nconst = 2", "line 3: SyntaxError"),
            ("if (1) {\n  2", "line 2: SyntaxError"),
            ("if (0) throw 'a';\nthrow 'no rows'", "line 2: no rows"),
            ("1;\nawait Promise.reject('no rows')", "line 2: no rows"),
            ("1;\nawait new Promise((_, reject) => reject({code: 7}))", r#"line 2: {"code":7}"#),
            ("const a = {}; a.a = a;\nreturn a;", "line 2: TypeError: circular reference"),
            ("const a = {};\na.a = a;\n\na", "line 4: TypeError: circular reference"),
            ("const a = {}; a.a = a;\nif (a) return a;\nreturn 1", "line 0: TypeError: circular reference"),
            ("await tools.s.t({n: 0 / 0})", "line 1: TypeError: the argument n is NaN"),
            ("const f = () => f() + 1;\nf()", "line 1: RangeError"),
            (
                "(async () => {\n  await tools.s.fail() })();\nawait tools.s.t(); await tools.s.t()",
                "s/fail | s/t | s/t | line 2: it broke",
            ),
            ("await new Promise(() => {})", "line 0: it waits for a promise"),
            ("1;\nconst fs = require('fs')", "line 2: ReferenceError: require is not defined. A script has no modules"),
            ("1;\nimport fs from 'fs'", "line 2: import is not available"),
            ("await import('os')", "line 1: import is not available"),
        ],
    );
}

#[test]
fn a_missing_await_is_named_and_its_call_is_not_sent() {
    let scripts = [
        "1;\nconst rows = tools.s.t();\nreturn rows.length",
        "1;\nconst rows = tools.s.t();\nfor (const row of rows) {}",
        "1;\nconst rows = tools.s.t();\ntry { `${rows}` } catch {}",
        "1;\nconst rows = tools.s.t();\nawait tools.s.t({rows})",
        "1;\nconst rows = tools.s.t();\nconsole.log(rows)",
        "const f = async () => tools.s.t();\nf().length",
        "1;\ntools.s.t(); return 'done'",
        "1;\nreturn [1].map(n => tools.s.t({n}))",
        "1;\n[1].forEach(async n => { await tools.s.t({n}) });",
        "const late = async () => tools.s.t();\nif (!late()) await tools.s.t()",
        "const ok = tools.s.t();\nif (ok) await tools.s.t()",
        "1;\nwhile (tools['s'].t({})) await tools.s.t()",
        "1;\n[1].filter(async n => await tools.s.t({n}))",
        "1;\nawait tools.s.t({...tools.s.t()})",
        "1;\nconst {n} = result('sp_1')",
    ];
    check(LIMITS, &scripts.map(|script| (script, "line 2: await is missing")));
    check(LIMITS, &[("tools.s.a();\nawait tools.s.b()", "s/a | s/b | line 1: await is missing")]);
}

#[test]
fn another_language_is_named() {
    let python = [
        "import json\nrows = tools.s.t({})",
        "for row in rows:\n    tools.s.t(row)",
        "def main():\n    return 1",
        "# it's a count\nn = 1",
        "total = sum(r['n'] for r in rows)",
        "rows = await tools.s.t(query='a')",
        "print(len(await tools.s.t({'a': 1})))",
        "```py\nx = 1 if a else 2\n```",
    ];
    for script in python {
        assert!(run_within(LIMITS, script).contains(": this is Python"), "{script}");
    }
    let typescript = [
        "const rows: Row[] = await tools.s.t()",
        "[1].map((n: number) => n)",
        "function f(a, b?: string) {}",
        "async function f(): Promise<number> { return 1 }",
        "interface Row { id: number }",
        "const rows = (await tools.s.t()) as any[]",
        "const m = new Map<string, number>()",
        "const n = rows!.length",
        "await tools.s.t(); new Set<string>([])",
    ];
    check(LIMITS, &typescript.map(|script| (script, "line 1: this is TypeScript")));
    check(
        LIMITS,
        &[
            ("const a = {b: 1 c: 2}", "line 1: SyntaxError"),
            ("[1].map(n => await f(n))", "line 1: SyntaxError: Unexpected identifier 'f'. A function that uses await"),
            ("const ok = True", "line 1: ReferenceError: True is not defined. That is Python"),
        ],
    );
}

#[test]
fn a_limit_stops_a_script_whatever_it_catches() {
    check(
        Limits { computing_time: Duration::from_millis(200), ..LIMITS },
        &[
            ("let n = 0;\nfor (;;) try { while (Math.abs(n) >= 0) n++ } catch {}", "line 2: it computed for 0.2 s"),
            ("await tools.s.t();\nwhile (true) {}", "s/t | line 2: it computed"),
            ("/(a+)+b/.test('a'.repeat(50))", "line 1: it computed"),
        ],
    );
    check(
        Limits { memory_bytes: 4 << 20, calls: 3, output_chars: 10, ..LIMITS },
        &[
            ("const a = [];\nfor (;;) a.push('x'.repeat(100000) + a.length)", "line 2: it needs more than 4 MiB"),
            ("await Promise.all([1, 2, 3, 4].map(n => tools.s.t({n})))", "line 1: it makes more than 3 calls"),
            ("for (;;) try { await tools.s.t() } catch {}", "s/t | s/t | s/t | line 1: it makes more than 3 calls"),
            ("for (;;) try { console.log('abcd') } catch {}", "log abcd | log abcd | line 1: it logs and returns more"),
            ("'x'.repeat(11)", "line 0: it logs and returns more"),
        ],
    );
    let small_objects = run_within(Limits { memory_bytes: 4 << 20, ..LIMITS }, "for (let a; ; ) a = {a}");
    assert!(small_objects.contains("it needs more than 4 MiB"), "{small_objects}");
}
