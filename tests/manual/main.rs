//! The manual agrees with the code.

mod modules;

use std::fs;
use std::path::{Path, PathBuf};

use vk_precompile::Config;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_table_of_switches_has_each_switch_and_its_default() {
    let rows = include_str!("../../docs/switches.md").lines();
    let documented: Vec<_> = rows
        .filter(|row| row.starts_with("| `RX_VK_"))
        .map(|row| {
            row.split('|')
                .map(|cell| cell.trim_matches([' ', '`']))
                .collect::<Vec<_>>()
        })
        .map(|cells| (cells[1], cells[2].to_owned()))
        .collect();
    let switches = Config::default().switches();
    let real: Vec<_> = switches
        .into_iter()
        .map(|switch| (switch.name, switch.value))
        .collect();
    assert_eq!(documented, real);
}

#[test]
fn each_link_leads_to_a_file_and_a_heading_in_it() {
    let (mut links, mut broken) = (0, Vec::new());
    for (page, text) in pages() {
        for link in text.split("](").skip(1) {
            let link = link.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.parent().unwrap().join(file),
            };
            let is_found = target.exists() && (anchor.is_empty() || has_heading(&target, anchor));
            links += 1;
            if !is_found && !link.starts_with("http") {
                broken.push(format!("{page:?} links to {link}"));
            }
        }
    }
    assert!(links > 0 && broken.is_empty(), "{broken:#?}");
}

/// Text such as "`State::step` (`src/runtime/state.rs`)" also says that the file has that item.
#[test]
fn each_source_file_that_is_named_exists_and_has_the_item() {
    let (mut items, mut wrong) = (0, Vec::new());
    let in_docs = |(page, _): &(PathBuf, String)| page.parent().unwrap().ends_with("docs");
    for (page, text) in pages().filter(in_docs) {
        let parts = Vec::from_iter(text.split('`'));
        for window in parts.windows(3) {
            let [item, between, path] = [window[0], window[1], window[2]];
            if !(["src/", "tests/", "crates/"].iter()).any(|top| path.starts_with(top)) {
                continue;
            }
            let file = Path::new(ROOT).join(path);
            if !file.exists() {
                wrong.push(format!("{page:?} names {path}"));
            } else if between.trim() == "(" && file.is_file() {
                items += 1;
                let name = modules::names(item).last().unwrap();
                let source = fs::read_to_string(file).unwrap();
                let is_defined = |kind| source.contains(&format!("{kind} {name}"));
                if !["fn", "struct"].into_iter().any(is_defined) {
                    wrong.push(format!("{page:?} says that {item} is in {path}"));
                }
            }
        }
    }
    assert!(items > 0 && wrong.is_empty(), "{wrong:#?}");
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let others = [
        "README.md",
        "CHANGELOG.md",
        "examples/README.md",
        "src/policy/README.md",
    ];
    let docs = fs::read_dir(Path::new(ROOT).join("docs")).unwrap();
    docs.map(|page| page.unwrap().path())
        .filter(|page| page.is_file())
        .chain(others.map(|page| Path::new(ROOT).join(page)))
        .map(|page| (page.clone(), fs::read_to_string(page).unwrap()))
}

/// GitHub makes an anchor from a heading's letters, digits and hyphens, with hyphens for spaces.
fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap();
    let mut headings = text.lines().filter(|line| line.starts_with('#'));
    headings.any(|heading| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
        let mut made = words.replace(' ', "-");
        made.retain(|character| character.is_alphanumeric() || character == '-');
        made == anchor
    })
}
