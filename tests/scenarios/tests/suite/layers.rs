//! In the core and in the engine, a module imports only from those before it.

use std::{fs, path::Path};

fn sources(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(fs::read_to_string(path.with_extension("rs"))),
    }
}

/// The first segment of each path that starts with `crate::`.
fn imports(source: &str) -> Vec<String> {
    let mut roots = Vec::new();
    for rest in source.split("crate::").skip(1) {
        let (mut depth, mut top) = (0, String::new());
        for c in rest.chars() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            if depth == 0 && !c.is_alphanumeric() {
                break;
            }
            top.extend((depth <= 1 && c != '{').then_some(c));
        }
        roots.extend(
            top.split(',').filter_map(|path| path.split("::").next()).map(|root| root.trim().to_owned()),
        );
    }
    roots
}

fn imports_from_later(name: &str, order: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates").join(name).join("src");
    assert_eq!(fs::read_dir(&root).unwrap().count(), order.len() + 1, "lib.rs, and one entry a module");
    let of_module = |(at, module): (usize, &&str)| {
        let imported =
            sources(&root.join(module)).iter().flat_map(|source| imports(source)).collect::<Vec<_>>();
        let later = order[at + 1..].iter().filter(|later| imported.contains(&later.to_string()));
        later.map(|later| format!("{module} imports {later}")).collect::<Vec<_>>()
    };
    order.iter().enumerate().flat_map(of_module).collect()
}

#[test]
fn no_module_imports_a_later_one() {
    let core = [
        "model", "text", "template", "policy", "events", "finding", "facts", "guards", "diagnose", "round",
        "repair", "report", "preview",
    ];
    let mut engine = ["base", "table", "store", "aws", "engine", "observe", "round", "push", "handlers"];
    assert_eq!(imports_from_later("core", &core), [""; 0]);
    assert_eq!(imports_from_later("engine", &engine), [""; 0]);

    engine.swap(2, 3);
    assert_eq!(imports_from_later("engine", &engine), ["aws imports store"]);
}
