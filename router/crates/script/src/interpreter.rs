//! Sets QuickJS up with its limits, and runs a script in turns. A turn ends when the script can only wait for an answer.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use rquickjs::context::EvalOptions;
use rquickjs::{Coerced, Context, Ctx, Function, Object, Runtime, Value};

use crate::protocol::{self, Failure, Message};
use crate::{Limits, checks, fence, mistakes, source};

/// A line of the script stands in a stack trace as `script:LINE:COLUMN`.
const FILE_NAME: &str = "script";
/// This leaves room on the main thread's stack, which has 1 MiB on Windows.
const STACK_BYTES: usize = if cfg!(windows) { 700 << 10 } else { 1 << 20 };

/// The other side of the [`protocol`].
pub trait Host {
    fn send(&self, message: &str);

    /// Waits for the next answer. Returns `None` if there will be none.
    fn receive(&self) -> Option<String>;
}

/// What the interpreter's callbacks share.
struct State {
    /// The script's time runs out then. This moves on while it waits.
    deadline: Cell<Instant>,
    /// The first failure stops the script, even if the script would catch it.
    failure: RefCell<Option<Failure>>,
    limits: Limits,
}

/// The last message that the host gets is [`Message::Done`] or [`Message::Failed`].
pub fn run(typed: &str, limits: Limits, host: Rc<dyn Host>) {
    let outcome = Runtime::new().and_then(|runtime| {
        let deadline = Cell::new(Instant::now() + limits.computing_time);
        let state = Rc::new(State { deadline, failure: RefCell::default(), limits });
        set_up(&runtime, &state);
        Ok(Context::full(&runtime)?.with(|context| run_code(&context, typed, &state, &host)))
    });
    let not_started = |error| Err(Failure { line: None, cause: format!("JavaScript could not be started: {error}") });
    if let Err(failure) = outcome.unwrap_or_else(not_started) {
        host.send(&serde_json::to_string(&Message::Failed(failure)).unwrap_or_default());
    }
}

fn set_up(runtime: &Runtime, state: &Rc<State>) {
    runtime.set_memory_limit(state.limits.memory_bytes);
    runtime.set_max_stack_size(STACK_BYTES);
    let state = state.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || state.is_overdue() || state.failure.borrow().is_some())));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(|context, promise, reason, is_handled| {
        let note = context.globals().get::<_, Function>("$noteRejection");
        let _ = note.and_then(|note| note.call::<_, ()>((promise, reason, is_handled)));
    })));
}

fn run_code<'js>(context: &Ctx<'js>, typed: &str, state: &Rc<State>, host: &Rc<dyn Host>) -> Result<(), Failure> {
    let compiles = |body: &str| compile(context, body).map_err(|_| context.catch()).is_ok();
    let (code, language) = fence::code_and_language(typed, &compiles);
    let caught = || {
        let failure = state.failure.take().unwrap_or_else(|| state.failure_of(&context.catch()));
        // An open bracket is noticed only after the end of the code.
        Failure { line: failure.line.map(|line| line.clamp(1, code.trim_end().lines().count().max(1))), ..failure }
    };
    let script = compile(context, &source::function_body(&code, &compiles));
    let script = script.map_err(|_| mistakes::of_syntax(&code, language, caught(), &compiles))?;
    checks::before_running(&code)?;
    take_turns(context, script, state, host).map_err(|_| mistakes::of_exception(&code, caught()))
}

fn compile<'js>(context: &Ctx<'js>, body: &str) -> rquickjs::Result<Function<'js>> {
    evaluate(context, &format!("(async function () {{{body}\n}})"), FILE_NAME)
}

fn evaluate<'js>(context: &Ctx<'js>, code: &str, file_name: &str) -> rquickjs::Result<Function<'js>> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(file_name.to_owned());
    context.eval_with_options(code, options)
}

fn take_turns<'js>(
    context: &Ctx<'js>,
    script: Function<'js>,
    state: &Rc<State>,
    host: &Rc<dyn Host>,
) -> rquickjs::Result<()> {
    let prelude = evaluate(context, concat!(include_str!("prelude.js"), "start"), "prelude")?;
    let running: Object = prelude.call((host_object(context, state, host)?, script))?;
    let (end_turn, answer): (Function, Function) = (running.get("endTurn")?, running.get("answer")?);
    loop {
        if let Err(error) = context.drain_jobs() {
            return Err(context.throw(error.into_value(context)?));
        }
        let has_failed = || state.failure.borrow().is_some();
        if has_failed() || !end_turn.call(())? {
            return if has_failed() { Err(rquickjs::Error::Exception) } else { Ok(()) };
        }
        let waiting_since = Instant::now();
        let line = host.receive().unwrap_or_default();
        state.deadline.set(state.deadline.get() + waiting_since.elapsed());
        answer.call::<_, ()>(protocol::read_answer(&line).ok_or(rquickjs::Error::Unknown)?)?;
    }
}

/// Makes the `Host` of `prelude.js`.
fn host_object<'js>(context: &Ctx<'js>, state: &Rc<State>, host: &Rc<dyn Host>) -> rquickjs::Result<Object<'js>> {
    let object = Object::new(context.clone())?;
    object.set("calls", state.limits.calls)?;
    object.set("callsAtOnce", state.limits.calls_at_once)?;
    object.set("outputChars", state.limits.output_chars)?;
    let (host, state) = (host.clone(), state.clone());
    object.set("send", Function::new(context.clone(), move |message: String| host.send(&message)))?;
    let fail = move |error: Value| {
        let failure = state.failure_of(&error);
        state.failure.borrow_mut().get_or_insert(failure);
    };
    object.set("fail", Function::new(context.clone(), fail))?;
    Ok(object)
}

impl State {
    fn is_overdue(&self) -> bool {
        Instant::now() > self.deadline.get()
    }

    fn failure_of(&self, error: &Value) -> Failure {
        let part = |key: &str| {
            let text = error.as_object().and_then(|error| error.get::<_, Option<Coerced<String>>>(key).ok()?);
            text.map(|text| text.0).unwrap_or_default()
        };
        let (name, message, stack) = (part("name"), part("message"), part("stack"));
        let line = stack
            .split_once(&format!("{FILE_NAME}:"))
            .and_then(|(_, place)| place.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok());
        let cause = if self.is_overdue() {
            format!("it computed for {} s, which is the limit.", self.limits.computing_time.as_secs_f64())
        } else if error.is_null() || name == "InternalError" && message.starts_with("out of memory") {
            // With no memory left for an error, QuickJS throws null.
            let or_null = if error.is_null() { ", or it threw null" } else { "" };
            format!("it needs more than {} MiB of memory, which is the limit{or_null}.", self.limits.memory_bytes >> 20)
        } else if name == "Error" {
            message
        } else {
            format!("{name}: {message}")
        };
        Failure { line, cause }
    }
}
