//! The architecture page's diagram is true.
//!
//! The source is read as text, which is enough because rustfmt lays it out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Pairs of a top-level module and another that it uses.
type Edges = BTreeSet<(String, String)>;

#[test]
fn the_diagram_has_the_edges_of_the_code() {
    let (drawn, real) = (edges_in_the_diagram(), edges_in_the_code());
    let missing = Vec::from_iter(real.difference(&drawn));
    let untrue = Vec::from_iter(drawn.difference(&real));
    assert!(
        missing.is_empty() && untrue.is_empty(),
        "the diagram in docs/architecture.md lacks {missing:?}, and should not have {untrue:?}"
    );
}

#[test]
fn the_modules_form_no_cycle() {
    assert_eq!(in_cycles(edges_in_the_code()), Edges::new());
}

#[test]
fn a_cycle_is_found() {
    let edges = |pairs: &[(&str, &str)]| -> Edges {
        pairs.iter().map(|&(a, b)| (a.into(), b.into())).collect()
    };
    let cycle = [("a", "b"), ("b", "c"), ("c", "a")];
    let all = [&cycle[..], &[("in", "a"), ("c", "out")]].concat();
    assert_eq!(in_cycles(edges(&all)), edges(&cycle));
}

#[test]
fn every_form_of_path_counts_but_not_in_tests_or_comments() {
    let source = "\
use crate::{
    a::{self, x},
    B,
};
// use crate::comment;
#[cfg(test)]
mod tests {
    use crate::test;
}
mod inline {
    use super::super::uncle;
}
#[cfg(not(test))]
fn f() {
    super::super::c::g(super::sibling());
}";
    assert_eq!(names_from_the_root(&shipped(source), 2), ["a", "B", "c"]);
}

/// What is left once edges that lead into nothing, or out of nothing, are taken away.
fn in_cycles(mut edges: Edges) -> Edges {
    loop {
        let before = edges.clone();
        edges.retain(|(from, to)| {
            before.iter().any(|edge| edge.0 == *to) && before.iter().any(|edge| edge.1 == *from)
        });
        if edges == before {
            return edges;
        }
    }
}

fn edges_in_the_diagram() -> Edges {
    let page = include_str!("../../docs/architecture.md");
    let diagram = page.split("```").find(|part| part.starts_with("mermaid"));
    let mut edges = Edges::new();
    for line in diagram.unwrap().lines().skip(2) {
        let mut modules = names(line);
        let from = modules.next().unwrap();
        edges.extend(modules.map(|to| (from.to_owned(), to.to_owned())));
    }
    edges
}

fn edges_in_the_code() -> Edges {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = shipped(include_str!("../../src/lib.rs"));
    // The module behind each name at the crate's root.
    let mut homes = BTreeMap::from_iter(submodules(&root).map(|module| (module, module)));
    for export in root.split("pub use ").skip(1) {
        let mut path = names(export.split(';').next().unwrap());
        let home = path.next().unwrap();
        for name in path {
            homes.entry(name).or_insert(home);
        }
    }
    let mut edges = Edges::new();
    for module in submodules(&root) {
        for name in names_used_in(&src.join(module), 1) {
            let home = homes.get(&*name).expect(&name);
            edges.insert((module.into(), home.to_string()));
        }
    }
    edges.retain(|(from, to)| from != to);
    edges
}

/// The names at the crate's root that a module and its submodules use.
fn names_used_in(module: &Path, depth: usize) -> Vec<String> {
    let file = fs::read_to_string(module.with_extension("rs"))
        .or_else(|_| fs::read_to_string(module.join("mod.rs")));
    let code = shipped(&file.unwrap_or_else(|error| panic!("{module:?}: {error}")));
    let mut used = names_from_the_root(&code, depth);
    for submodule in submodules(&code) {
        used.extend(names_used_in(&module.join(submodule), depth + 1));
    }
    used
}

fn names_from_the_root(code: &str, depth: usize) -> Vec<String> {
    let mut is_in_inline_module = false;
    let from_the_root = |line: &str| {
        is_in_inline_module |= line.ends_with('{') && names(line).any(|name| name == "mod");
        is_in_inline_module &= line != "}";
        let way_up = "super::".repeat(depth + usize::from(is_in_inline_module));
        line.replace(&way_up, "crate::") + "\n"
    };
    let code = String::from_iter(code.lines().map(from_the_root));
    let mut used = Vec::new();
    for path in code.split("crate::").skip(1) {
        let mut starts = vec![0];
        if path.starts_with('{') {
            let mut nesting = 0;
            for (at, character) in path.char_indices() {
                nesting += i32::from(character == '{') - i32::from(character == '}');
                match (nesting, character) {
                    (0, _) => break,
                    (1, ',') if !path[at + 1..].trim_start().starts_with('}') => starts.push(at),
                    _ => {}
                }
            }
        }
        let first_name = |at: usize| names(&path[at..]).next().map(str::to_owned);
        used.extend(starts.into_iter().filter_map(first_name));
    }
    used
}

/// The source without its comments, and without the items that only tests compile.
fn shipped(source: &str) -> String {
    const FOR_TESTS: [&str; 3] = ["#[cfg(test)]", "#[cfg(all(test,", "#[cfg(any(test, fuzzing"];
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = (source.lines()).filter(|line| !line.trim_start().starts_with("//"));
    let mut code = String::new();
    while let Some(line) = lines.next() {
        if (FOR_TESTS.iter()).any(|attribute| line.trim_start().starts_with(attribute)) {
            lines.find(|end| indent(end) == indent(line) && end.ends_with([';', '}', ',']));
        } else {
            code.extend([line, "\n"]);
        }
    }
    code
}

fn submodules(code: &str) -> impl Iterator<Item = &str> {
    code.lines().filter_map(|line| {
        let mut words = line.strip_suffix(';')?.rsplit(' ');
        words.next().filter(|_| words.next() == Some("mod"))
    })
}

pub fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric() && character != '_')
        .filter(|name| !name.is_empty())
}
