//! `list_skills`, `read_skill` and `--skills-report`.

use serde_json::json;

use crate::context::*;

#[test]
fn skills_are_named_listed_and_read_in_every_mode_and_never_by_path() {
    let home = Home::with_probe();
    assert!(home.serve().tools().iter().all(|tool| tool["name"] != "list_skills"));
    home.write(
        "skills/a/SKILL.md",
        "\u{feff}---\r\nname: deploy\r\ndescription: Use when: shipping\r\n---\r\nStep one",
    );
    home.write("skills/group/review/SKILL.md", "Look closely");
    home.write("skills/too/far/down/SKILL.md", "no");
    home.write("private/SKILL.md", "hunter2");
    #[cfg(unix)]
    std::os::unix::fs::symlink(home.path("private"), home.path("skills/link")).unwrap();

    let home = home.env("TOOL_GUARDIAN_SKILLS", "skills");
    for mode in MODES {
        let mut router = home.start(mode);
        assert_has(&router.descriptions(), &[": deploy, review."]);
        assert_has(&router.ok("list_skills", "{}"), &["deploy -- Use when: shipping"]);
        assert_eq!(router.ok("read_skill", json!({"name": "review"})), "Look closely");
        ["link", "../private", "a/SKILL.md"]
            .iter()
            .for_each(|path| drop(router.refused("read_skill", json!({"skill": path}))));
    }
    assert_has(&home.run(&["--skills-report"]).stdout, &["2 skills loaded whole"]);
}

#[test]
fn skills_need_no_server() {
    let home = Home::empty().env("TOOL_GUARDIAN_SKILLS", "skills");
    home.write("skills/a/SKILL.md", "Step one");
    assert_eq!(home.serve().ok("read_skill", json!({"skill": "a"})), "Step one");
}
