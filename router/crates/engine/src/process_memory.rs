//! Measures the resident memory of a process and of all that it has started, as `ps` would show it.

use crate::store::files;

pub(crate) struct Processes(Vec<ProcessSize>);

struct ProcessSize {
    id: u32,
    parent: u32,
    kilobytes: u64,
}

impl Processes {
    /// On Windows there are none.
    pub(crate) fn now() -> Self {
        Self(if cfg!(target_os = "linux") {
            files::children("/proc".as_ref()).iter().filter_map(|folder| of_proc_folder(folder)).collect()
        } else if cfg!(unix) {
            let listed = std::process::Command::new("/bin/ps").args(["-A", "-o", "pid=,ppid=,rss="]).output();
            let text = listed.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
            text.lines().filter_map(of_ps_line).collect()
        } else {
            Vec::new()
        })
    }

    pub(crate) fn bytes_of_tree(&self, root: u32) -> Option<u64> {
        let own = self.0.iter().find(|process| process.id == root)?;
        let children = self.0.iter().filter(|process| process.parent == root && process.id != root);
        Some(1024 * own.kilobytes + children.filter_map(|child| self.bytes_of_tree(child.id)).sum::<u64>())
    }
}

fn of_proc_folder(folder: &std::path::Path) -> Option<ProcessSize> {
    let id = folder.file_name()?.to_str()?.parse().ok()?;
    let status = std::fs::read_to_string(folder.join("status")).ok()?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    Some(ProcessSize { id, parent: field("PPid:")?.parse().ok()?, kilobytes: field("VmRSS:")?.parse().ok()? })
}

fn of_ps_line(line: &str) -> Option<ProcessSize> {
    let mut fields = line.split_whitespace();
    let (id, parent) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some(ProcessSize { id, parent, kilobytes: fields.next()?.parse().ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_counts_with_its_descendants_and_without_its_siblings() {
        let listed = "  10  1  100\n  11 10  20\n  12 11  3\n  20  1  4000\nnonsense";
        let processes = Processes(listed.lines().filter_map(of_ps_line).collect());
        assert_eq!([10, 12, 99].map(|id| processes.bytes_of_tree(id)), [Some(123 * 1024), Some(3 * 1024), None]);
    }
}
