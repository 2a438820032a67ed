//! What only Windows does. `.ci/windows` runs these under Wine.

use serde_json::json;

use crate::context::*;

#[test]
fn a_batch_file_is_found_by_its_bare_name_in_its_entrys_path_or_folder() {
    let home = Home::empty();
    let binary = std::path::absolute(BINARY).unwrap();
    home.write("tools/launcher.cmd", format!("@\"{}\" internal-stub %*\r\n", binary.display()));
    // npm puts a script for Git's shell beside each batch file.
    home.write("tools/launcher", "#!/bin/sh\n");
    let servers = json!({
        "on_path": {"command": "launcher", "args": ["time"], "env": {"Path": home.path("tools")}},
        "in_folder": {"command": r".\launcher", "args": ["time"], "cwd": home.path("tools")},
    });
    home.write(CONFIG, json!({"mcpServers": servers}).to_string());
    assert_has(&home.done(&["doctor"]), &["server on_path: 2 tools", "server in_folder: 2 tools"]);
}
