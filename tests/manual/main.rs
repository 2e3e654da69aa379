//! The manual agrees with the code.

use std::path::Path;

use vk_precompile::Config;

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
fn each_link_to_a_file_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = std::fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|page| page.unwrap().path());
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages
        .filter(|page| page.is_file())
        .chain(["README.md", "examples/README.md"].map(|page| root.join(page)))
    {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter(|link| !link.starts_with("http"))
        {
            let target = link.split([')', '#']).next().unwrap();
            links += 1;
            if !page.parent().unwrap().join(target).exists() {
                broken.push(format!("{page:?} links to {target}"));
            }
        }
    }
    assert!(links > 0 && broken.is_empty(), "{broken:#?}");
}
