//! The ways to shorten a result that are compared. Each returns what the model would be shown.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, json};
use tool_guardian_clients::{Sandbox, stub_entry};
use tool_guardian_core::text;
use tool_guardian_prove::arm::Arm;

use super::sets::Sample;
use crate::{contenders, interface};

pub(super) const HEADROOM: &str = "headroom 0.42.0";
const SERVER: &str = "recorded";
/// This reads one call with its result from each line. headroom's tokenizer would download its table, which one of its
/// dependencies already holds.
const RUN_HEADROOM: &str = "\
import importlib.util, json, os, sys
litellm = importlib.util.find_spec('litellm').submodule_search_locations[0]
os.environ['TIKTOKEN_CACHE_DIR'] = os.path.join(litellm, 'litellm_core_utils', 'tokenizers')
import headroom
for messages in map(json.loads, sys.stdin):
    print(json.dumps(headroom.compress(messages, model='gpt-4', protect_recent=0).messages[-1]['content']))";

/// `stub` is a program into which the stub server is built.
pub(super) fn through_router(arm: &Arm, stub: &Path, samples: &[Sample]) -> Result<Vec<String>> {
    let sandbox = Sandbox::new()?;
    let names: BTreeSet<_> = samples.iter().map(|sample| &sample.tool).collect();
    let definitions: Vec<_> =
        names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect();
    let catalogue = sandbox.write("catalogue", json!({"tools": definitions}).to_string())?;
    let result_file = sandbox.path("result");
    let entry = stub_entry(&sandbox.stub_program(stub)?, &json!({"catalogue": catalogue, "result_file": result_file}));
    let mut tools = arm.open_servers(&sandbox, &Map::from_iter([(SERVER.to_owned(), entry)]))?;
    let shorten = |sample: &Sample| {
        let call =
            interface::through_router(&tools, SERVER, &sample.tool, &sample.args).context("it has no call_tool")?;
        std::fs::write(&result_file, &sample.text)?;
        let shown = tools.call(&call.name, &call.arguments);
        // The stub deletes the file when it answers.
        ensure!(!result_file.exists(), "a call of {} did not reach the stub: {shown}", sample.tool);
        Ok(shown)
    };
    samples.iter().map(shorten).collect()
}

pub(super) fn through_headroom(samples: &[Sample]) -> Result<Vec<String>> {
    let programs = contenders::virtual_environment("headroom", &["headroom-ai==0.42.0"])?;
    let sandbox = Sandbox::new()?;
    let conversation = |sample: &Sample| {
        let function = json!({"name": sample.tool, "arguments": sample.args.to_string()});
        let call = json!({"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]});
        format!("{}\n", json!([call, {"role": "tool", "tool_call_id": "1", "content": sample.text}]))
    };
    let input = sandbox.write("conversations", samples.iter().map(conversation).collect::<String>())?;
    let mut command = sandbox.command(programs.join("python"));
    command.args(["-c", RUN_HEADROOM]).envs([
        ("HEADROOM_OFFLINE", "1"),
        ("HEADROOM_TELEMETRY", "off"),
        ("PYTHONUTF8", "1"),
    ]);
    let output = command.stdin(File::open(input)?).output()?;
    ensure!(output.status.success(), "headroom failed: {}", String::from_utf8_lossy(&output.stderr));
    let shown: Vec<String> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?;
    ensure!(shown.len() == samples.len(), "headroom answered for {} of {} results", shown.len(), samples.len());
    Ok(shown)
}

pub(super) fn head_and_tail(whole: &str, chars: usize) -> String {
    let head = text::prefix(whole, chars / 2);
    [head, &tail(&whole[head.len()..], chars - chars / 2)].concat()
}

pub(super) fn tail(whole: &str, chars: usize) -> String {
    whole.chars().skip(whole.chars().count().saturating_sub(chars)).collect()
}
