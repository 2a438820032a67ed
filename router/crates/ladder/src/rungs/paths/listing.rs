//! Reads the paths in the output of `find`, `tree` and `ls -R`.

const FEWEST_PATHS: usize = 50;
const LARGEST_BYTES: usize = 20_000_000;
const LONGEST_PATH_BYTES: usize = 400;

/// Returns `None` if the text is no such listing.
pub(in crate::rungs) fn paths(text: &str) -> Option<Vec<String>> {
    let lines = || text.lines().map(str::trim_end).filter(|line| !line.is_empty());
    let sample: Vec<_> = lines().take(300).collect();
    if sample.len() < FEWEST_PATHS || text.len() > LARGEST_BYTES {
        return None;
    }
    // A tree of packages has versions and remarks.
    let is_drawn = |line: &&&str| branch(line).is_some_and(|(_, name)| !name.contains('@') && is_path(name));
    let has_folders = sample.iter().filter(|line| line.contains('/')).count() * 2 > sample.len();
    let has_few_others = |holds: fn(&str) -> bool| lines().filter(|line| !holds(line)).nth(2).is_none();
    if sample.iter().filter(is_drawn).count() * 10 >= sample.len() * 9 {
        of_drawing(lines())
    } else if folder_of(sample[0]).is_some()
        && has_few_others(|line| folder_of(line).is_some() || !line.contains('/') && is_path(line))
    {
        Some(of_folders(lines()))
    } else {
        (has_folders && has_few_others(is_path)).then(|| lines().map(str::to_owned).collect())
    }
}

fn is_path(line: &str) -> bool {
    line.len() < LONGEST_PATH_BYTES && !line.contains([':', '\t', '"', '=', ',']) && line.matches(' ').count() <= 2
}

/// Returns the depth and the name of a line such as `│   └── lib.rs`.
fn branch(line: &str) -> Option<(usize, &str)> {
    let (stem, name) = line.split_once("── ").or_else(|| line.split_once("-- "))?;
    stem.chars().all(|c| "│├└|` \u{a0}".contains(c)).then(|| (stem.chars().count() / 4 + 1, name))
}

/// A line without a branch is a root, but for the last, which counts the files.
fn of_drawing<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    let mut parents: Vec<String> = Vec::new();
    let mut paths = Vec::new();
    for line in lines.filter(|line| branch(line).is_some() || !line.contains(" director") && !line.starts_with("[exit"))
    {
        let (depth, name) = branch(line).unwrap_or((0, line));
        parents.truncate(depth);
        // `tree -f` writes whole paths, and a link is followed by its target.
        let name = name.split(" -> ").next()?.trim_end_matches('/');
        let path = parents
            .last()
            .filter(|_| !name.contains('/'))
            .map_or_else(|| name.to_owned(), |parent| format!("{parent}/{name}"));
        if path.len() > LONGEST_PATH_BYTES {
            return None;
        }
        paths.extend((depth > 0).then(|| path.clone()));
        parents.push(path);
    }
    Some(paths)
}

/// Returns the folder that a line such as `./src:` opens.
fn folder_of(line: &str) -> Option<&str> {
    line.strip_suffix(':').filter(|folder| is_path(folder) && (folder.contains('/') || !folder.contains(' ')))
}

fn of_folders<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut folder = "";
    let mut paths = Vec::new();
    for line in lines {
        match folder_of(line) {
            Some(next) => folder = next.trim_end_matches('/'),
            None if is_path(line) => paths.push(format!("{folder}/{line}")),
            None => paths.push(line.to_owned()),
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_program_gives_the_same_paths() {
        let each = |line: &str| (0..60).map(|number| format!("{line}{number}.rs\n")).collect::<String>();
        let listings = [
            format!("shop/src\n{}", each("shop/src/f")),
            format!("shop\n└── src\n{}\n1 directory, 60 files\n", each("    ├── f")),
            format!("shop\n└── shop/src\n{}", each("    ├── shop/src/f")),
            format!("shop:\nsrc\n\nshop/src:\n{}", each("f")),
        ];
        for listing in &listings {
            assert_eq!(super::paths(listing).unwrap().join("\n") + "\n", listings[0]);
        }
    }
}
