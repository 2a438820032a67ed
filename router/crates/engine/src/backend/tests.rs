//! The supervisor and the timeouts on a paused clock, driven through the engine with no MCP client.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tool_guardian_core::json::JsonBuf;

use super::ServerErrorKind;
use super::scripted::Behaviour::{ExitsAtOnce, HangsOnProbe, NeverAnswers, Works};
use super::scripted::{Behaviour, ScriptedServer};
use crate::Engine;
use crate::call::{CallContext, CallError, CallRequest, Caller, ToolOutput};
use crate::clients::Clients;
use crate::config::{Command, Config, Environment, Flags};

const START_TIMEOUT: u64 = 20;
const CALL_TIMEOUT: u64 = 100;

struct Setup {
    engine: Engine,
    server: Arc<ScriptedServer>,
    caller: Caller,
    started: Instant,
}

impl Setup {
    fn new(runs: &[Behaviour]) -> Self {
        Self::with_idle_timeout(runs, None)
    }

    fn with_idle_timeout(runs: &[Behaviour], seconds: Option<u64>) -> Self {
        let commands = vec![("s".to_owned(), Command::default())];
        let mut config = Config::of_commands(&Flags::default(), &Environment::of_variables(&[]), commands);
        config.settings.call_log = None;
        config.servers[0].start_timeout = Duration::from_secs(START_TIMEOUT);
        config.servers[0].call_timeout = Duration::from_secs(CALL_TIMEOUT);
        config.servers[0].idle_timeout = seconds.map(Duration::from_secs);
        let server = ScriptedServer::new(runs);
        let engine = Engine::start_with_transport(server.clone(), config, Arc::new(Clients::none()));
        let caller = Caller::new(engine.log().only_session());
        Self { engine, server, caller, started: Instant::now() }
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<ToolOutput, CallError> {
        let request = CallRequest::new(Some("s"), tool, JsonBuf::from(arguments).as_json());
        self.engine.invoke(request, &mut CallContext::unattended(&self.caller)).await
    }

    async fn echo(&self) -> ToolOutput {
        self.call("echo", json!({"text": "hello"})).await.unwrap()
    }

    /// Returns the kind of a call's error, and whether the call may have run.
    async fn failure(&self, tool: &str, arguments: Value) -> (ServerErrorKind, bool) {
        let error = self.call(tool, arguments).await.err().expect("the call should fail");
        (error.server_error().unwrap().kind, error.may_have_run())
    }

    fn state(&self) -> &'static str {
        self.engine.status().servers[0].state.label()
    }

    fn seconds(&self) -> u64 {
        self.started.elapsed().as_secs()
    }
}

async fn wait(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

#[tokio::test(start_paused = true)]
async fn a_result_of_any_size_comes_back_whole_and_is_counted() {
    let setup = Setup::new(&[]);
    let text = "a line of a long log\n".repeat(50_000);
    let output = setup.call("echo", json!({"text": text})).await.unwrap();
    assert_eq!(output.result.as_json().to_tree().unwrap(), json!({"content": [{"type": "text", "text": text}]}));
    let status = setup.engine.status();
    assert_eq!((setup.state(), status.servers[0].tool_count(), status.calls["s"].calls), ("OK", 5, 1));
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_fails_at_the_start_timeout_and_is_tried_again_after_a_minute() {
    let setup = Setup::new(&[NeverAnswers]);
    assert_eq!(setup.failure("echo", json!({})).await, (ServerErrorKind::StartTimeout, false));
    assert_eq!((setup.seconds(), setup.state()), (START_TIMEOUT, "UNKNOWN"));

    wait(59).await;
    assert_eq!(setup.failure("echo", json!({})).await, (ServerErrorKind::StartTimeout, false));
    wait(1).await;
    assert!(!setup.echo().await.follows_restart);
    assert_eq!(setup.server.starts(), [0, START_TIMEOUT + 60]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_exits_restarts_for_the_next_call_and_gets_no_call_twice() {
    let setup = Setup::new(&[]);
    assert_eq!(setup.failure("exit", json!({})).await, (ServerErrorKind::Ended, true));
    assert_eq!(setup.state(), "EXITED");
    assert!(setup.echo().await.follows_restart);
    assert!(!setup.echo().await.follows_restart);

    wait(99).await;
    setup.failure("exit", json!({})).await;
    setup.echo().await;
    assert_eq!(setup.server.starts(), [0, 1, 105]);
    assert_eq!((setup.server.count_received("tools/call"), setup.engine.status().servers[0].restarts), (5, 2));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_has_exited_stays_off_until_it_is_called() {
    let setup = Setup::new(&[]);
    setup.failure("exit", json!({})).await;
    wait(3_600).await;
    assert_eq!((setup.state(), setup.server.starts()), ("EXITED", vec![0]));
}

#[tokio::test(start_paused = true)]
async fn a_failed_restart_leaves_the_server_down_for_a_minute() {
    let setup = Setup::new(&[Works, ExitsAtOnce]);
    setup.failure("exit", json!({})).await;
    assert_eq!(setup.failure("echo", json!({})).await, (ServerErrorKind::Ended, false));
    wait(59).await;
    setup.failure("echo", json!({})).await;
    assert_eq!(setup.state(), "DOWN");
    wait(1).await;
    setup.echo().await;
    assert_eq!(setup.server.starts(), [0, 1, 61]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hangs_on_the_probe_is_started_again_without_it() {
    let setup = Setup::new(&[HangsOnProbe, HangsOnProbe]);
    assert!(!setup.echo().await.follows_restart);
    assert_eq!((setup.server.starts(), setup.server.count_received("server/discover")), (vec![0, 2], 1));
}

#[tokio::test(start_paused = true)]
async fn a_slow_call_is_cancelled_at_its_timeout_and_a_server_that_answers_pings_runs_on() {
    let setup = Setup::new(&[]);
    assert_eq!(setup.failure("sleep", json!({"seconds": 101})).await, (ServerErrorKind::CallTimeout, true));
    assert_eq!(setup.seconds(), CALL_TIMEOUT);
    assert!(!setup.echo().await.follows_restart);
    assert_eq!(["notifications/cancelled", "ping"].map(|method| setup.server.count_received(method)), [1, 1]);
}

#[tokio::test(start_paused = true)]
async fn progress_starts_a_calls_clock_again() {
    let setup = Setup::new(&[]);
    setup.call("sleep", json!({"seconds": 990, "every": 99})).await.unwrap();
    assert_eq!(setup.seconds(), 990);
}

#[tokio::test(start_paused = true)]
async fn each_call_has_its_own_deadline() {
    let setup = Setup::new(&[]);
    let failing_after = async |delay| {
        wait(delay).await;
        setup.failure("sleep", json!({"seconds": 1_000})).await;
        setup.seconds()
    };
    assert_eq!(tokio::join!(failing_after(0), failing_after(30)), (CALL_TIMEOUT, CALL_TIMEOUT + 30));
}

#[tokio::test(start_paused = true)]
async fn one_missed_ping_is_forgiven() {
    let setup = Setup::new(&[]);
    // The first ping is given up after 2.5 s.
    let frozen = setup.failure("freeze", json!({"seconds": CALL_TIMEOUT + 3})).await;
    assert_eq!(frozen, (ServerErrorKind::CallTimeout, true));
    assert!(!setup.echo().await.follows_restart);
    assert_eq!(setup.server.starts(), [0]);
}

#[tokio::test(start_paused = true)]
async fn a_hung_server_is_replaced_and_the_next_call_waits_for_that() {
    let setup = Setup::new(&[]);
    assert_eq!(setup.failure("hang", json!({})).await, (ServerErrorKind::CallTimeout, true));
    assert!(setup.echo().await.follows_restart);
    // Two pings of 2.5 s go unanswered, and the restart waits for 1 s.
    assert_eq!(setup.server.starts(), [0, CALL_TIMEOUT + 6]);
    assert_eq!(setup.server.count_received("tools/call"), 2);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_call_cancels_it_at_the_server() {
    let setup = Setup::new(&[]);
    assert!(timeout(Duration::from_secs(5), setup.call("sleep", json!({"seconds": 50}))).await.is_err());
    setup.echo().await;
    assert_eq!(setup.server.count_received("notifications/cancelled"), 1);
    assert_eq!(setup.engine.status().calls["s"].failures, 1);
}

#[tokio::test(start_paused = true)]
async fn stopping_tells_a_call_in_flight_that_it_may_have_run_and_a_later_one_that_it_has_not() {
    let setup = Setup::new(&[]);
    let stop_soon = async {
        wait(5).await;
        setup.engine.stop().await;
    };
    let (in_flight, ()) = tokio::join!(setup.failure("sleep", json!({"seconds": 50})), stop_soon);
    assert_eq!(in_flight, (ServerErrorKind::Stopped, true));
    assert_eq!(setup.failure("echo", json!({})).await, (ServerErrorKind::Stopped, false));
    assert_eq!((setup.seconds(), setup.server.starts()), (5, vec![0]));
}

#[tokio::test(start_paused = true)]
async fn an_unused_server_is_stopped_and_a_caller_hears_of_it_only_if_state_may_be_gone() {
    let setup = Setup::with_idle_timeout(&[], Some(60));
    wait(59).await;
    assert_eq!(setup.state(), "OK");
    wait(2).await;
    assert_eq!(setup.state(), "IDLE");
    assert!(!setup.echo().await.follows_restart);

    // However often that happens, it is no failure, and the next start does not wait.
    for _ in 0..3 {
        wait(70).await;
        assert_eq!(setup.state(), "IDLE");
        assert!(setup.echo().await.follows_restart);
    }
    assert_eq!(setup.server.starts(), [0, 61, 131, 201, 271]);
    assert_eq!(setup.engine.status().servers[0].restarts, 0);
}

#[tokio::test(start_paused = true)]
async fn idleness_counts_from_the_end_of_the_last_call() {
    let setup = Setup::with_idle_timeout(&[], Some(20));
    setup.call("sleep", json!({"seconds": 90})).await.unwrap();
    for number in 0..5 {
        wait(19).await;
        assert!(!setup.call("echo", json!({"text": number.to_string()})).await.unwrap().follows_restart);
    }
    assert_eq!(setup.server.starts(), [0]);
}

#[tokio::test(start_paused = true)]
async fn a_call_at_any_moment_around_the_stop_is_answered() {
    let setup = Setup::with_idle_timeout(&[], Some(1));
    for milliseconds in (900..1_200).step_by(5) {
        sleep(Duration::from_millis(milliseconds)).await;
        setup.call("echo", json!({"text": milliseconds.to_string()})).await.unwrap();
    }
    assert!((10..60).contains(&setup.server.starts().len()));
}

#[tokio::test(start_paused = true)]
async fn a_changed_config_starts_a_lazy_server_that_has_subscribers_or_is_lazy_no_more() {
    let cache = tempfile::tempdir().unwrap();
    let config = |lazy, idle_seconds| {
        let commands = vec![("s".to_owned(), Command::default())];
        let mut config = Config::of_commands(&Flags::default(), &Environment::of_variables(&[]), commands);
        (config.settings.call_log, config.settings.cache_dir) = (None, Some(cache.path().to_owned()));
        (config.servers[0].lazy, config.servers[0].idle_timeout) = (lazy, Some(Duration::from_secs(idle_seconds)));
        config
    };
    let state_after_a_while = async |engine: &Engine| {
        wait(5).await;
        engine.status().servers[0].state.label()
    };
    let first = Engine::start_with_transport(ScriptedServer::new(&[]), config(true, 60), Arc::new(Clients::none()));
    first.servers().wait_until_started().await;
    let lazy = first.reconfigured(config(true, 61));
    assert_eq!(state_after_a_while(&lazy).await, "IDLE");
    let eager = lazy.reconfigured(config(false, 61));
    assert_eq!(state_after_a_while(&eager).await, "OK");
    let _subscription = eager.servers().subscribe(0, "note://a".to_owned()).await;
    assert_eq!(state_after_a_while(&eager.reconfigured(config(true, 62))).await, "OK");
}
