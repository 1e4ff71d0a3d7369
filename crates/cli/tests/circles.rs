//! No file of a crate imports, directly or by way of others, a file that imports it.
//!
//! An import counts against the file that defines the name, so `mod` lines and re-exports are no edges.
//! Folders are held to the same rule as their files. Code under `#[cfg(test)]` is left out.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "tests")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

/// The segments of a path, such as `["http", "intake"]` for a module.
type Segments = Vec<String>;
type Graph = BTreeMap<Segments, BTreeSet<Segments>>;

#[derive(Default)]
struct Module {
    /// What each `use` line brings in, by the name that it gives it.
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// The names of its own items.
    items: BTreeSet<String>,
    /// Each path that its code or a private `use` line mentions.
    mentions: Vec<Segments>,
}

#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

impl Crate {
    fn read(&mut self, name: Segments, text_of: &dyn Fn(&[String]) -> String) {
        let mut module = Module::default();
        for item in syn::parse_file(&text_of(&name)).unwrap().items {
            let tokens = item.to_token_stream();
            match item {
                _ if tokens.to_string().contains("# [cfg (test)] mod ") => {}
                Item::Mod(child) if child.content.is_none() => {
                    self.read([&name[..], &[child.ident.to_string()]].concat(), text_of);
                }
                Item::Use(line) => module.import(Vec::new(), &line.tree, line.vis == Visibility::Inherited),
                item => {
                    module.items.extend(name_of(&item));
                    module.mention(tokens);
                }
            }
        }
        self.0.insert(name, module);
    }

    /// The module that defines what `path` names in `from`, unless it belongs to another crate.
    fn resolve(&self, from: &[String], path: &[String], depth: usize) -> Option<Segments> {
        let Some((first, rest)) = path.split_first().filter(|_| depth < 20) else {
            return Some(from.to_vec());
        };
        let (module, child) = (&self.0[from], [from, std::slice::from_ref(first)].concat());
        match first.as_str() {
            "crate" => self.resolve(&[], rest, depth),
            "self" => self.resolve(from, rest, depth),
            "super" => self.resolve(from.split_last()?.1, rest, depth),
            _ if self.0.contains_key(&child) && !rest.is_empty() => self.resolve(&child, rest, depth),
            _ if module.items.contains(first) => Some(from.to_vec()),
            _ => match module.imports.get(first) {
                Some(import) if import[0] == *first && !self.0.contains_key(&child) => None,
                Some(import) => self.resolve(from, &[import, rest].concat(), depth + 1),
                None => module
                    .globs
                    .iter()
                    .filter(|glob| glob[0] != *first)
                    .find_map(|glob| self.resolve(from, &[glob, path].concat(), depth + 1)),
            },
        }
    }

    fn files(&self) -> Graph {
        let edges = |name: &Segments, module: &Module| {
            let used = module.mentions.iter().filter_map(|path| self.resolve(name, path, 0));
            used.filter(|other| other != name).collect()
        };
        self.0.iter().map(|(name, module)| (name.clone(), edges(name, module))).collect()
    }
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &UseTree, is_private: bool) {
        let name = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree, is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(path.clone(), tree, is_private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(last) if last.ident == "self" => path.last().unwrap().clone(),
            UseTree::Name(last) => {
                path.push(last.ident.to_string());
                last.ident.to_string()
            }
            UseTree::Rename(last) => {
                path.push(last.ident.to_string());
                last.rename.to_string()
            }
        };
        if is_private {
            self.mentions.push(path.clone());
        }
        self.imports.insert(name, path);
    }

    /// Tokens are read in place of the syntax tree, since that does not enter a macro's arguments.
    fn mention(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens.into_iter().map(Some).chain([None]) {
            match token {
                Some(TokenTree::Punct(mark)) if mark.as_char() == ':' => colons += 1,
                Some(TokenTree::Ident(word)) if colons == 2 && !path.is_empty() => {
                    path.push(word.to_string());
                    colons = 0;
                }
                other => {
                    let ended = std::mem::take(&mut path);
                    // A single lowercase word may be a variable or a field.
                    if ended.len() > 1
                        || ended.first().is_some_and(|word| word.starts_with(char::is_uppercase))
                    {
                        self.mentions.push(ended);
                    }
                    colons = 0;
                    match other {
                        Some(TokenTree::Ident(word)) => path.push(word.to_string()),
                        Some(TokenTree::Group(group)) => self.mention(group.stream()),
                        _ => {}
                    }
                }
            }
        }
    }
}

fn name_of(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Mod(item) => &item.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

/// Each edge between files, as one between the two neighbours in one folder that hold them.
fn folders(files: &Graph) -> Graph {
    let mut graph = Graph::new();
    for (from, to) in files.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to))) {
        let shared = from.iter().zip(to).take_while(|(one, other)| one == other).count();
        if shared < from.len().min(to.len()) {
            graph.entry(from[..=shared].to_vec()).or_default().insert(to[..=shared].to_vec());
        }
    }
    graph
}

/// Each edge that lies on a circle.
fn circles(graph: &Graph) -> BTreeSet<String> {
    let reaches = |start: &Segments, goal: &Segments| {
        let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
        while let Some(module) = next.pop() {
            next.extend(graph.get(module).into_iter().flatten().filter(|other| seen.insert(*other)));
        }
        seen.contains(goal)
    };
    let show = |name: &Segments| if name.is_empty() { "crate".to_owned() } else { name.join("::") };
    let edges = graph.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to)));
    edges
        .filter(|(from, to)| reaches(to, from))
        .map(|(from, to)| format!("{} -> {}", show(from), show(to)))
        .collect()
}

fn circles_in(text_of: &dyn Fn(&[String]) -> String) -> BTreeSet<String> {
    let mut all = Crate::default();
    all.read(Vec::new(), text_of);
    let files = all.files();
    &circles(&files) | &circles(&folders(&files))
}

fn circles_of_crate(folder: &Path) -> Vec<String> {
    let text_of = |name: &[String]| {
        let stem = folder.join("src").join(name.join("/"));
        let files =
            [stem.join("lib.rs"), stem.join("main.rs"), stem.join("mod.rs"), stem.with_extension("rs")];
        std::fs::read_to_string(files.iter().find(|file| file.exists()).unwrap()).unwrap()
    };
    circles_in(&text_of).iter().map(|edge| format!("{}: {edge}", folder.display())).collect()
}

#[test]
fn no_crate_has_an_import_circle() {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().read_dir().unwrap();
    let searches = folders.map(|folder| std::thread::spawn(|| circles_of_crate(&folder.unwrap().path())));
    let found: Vec<String> =
        Vec::from_iter(searches).into_iter().flat_map(|one| one.join().unwrap()).collect();
    assert!(found.is_empty(), "these imports lie on a circle:\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_through_a_re_export_a_macro_and_a_folder() {
    let circles_with = |b: &'static str| {
        circles_in(&|name| {
            match name.join("/").as_str() {
                "" => "mod a; mod b; pub use a::one::One;",
                "a" => "pub mod one; pub mod two;",
                "a/one" => "use crate::b::B; pub struct One(B);",
                "a/two" => "pub fn two() {}",
                _ => b,
            }
            .to_owned()
        })
    };
    assert!(circles_with("pub struct B; #[cfg(test)] mod tests { use crate::One; }").is_empty());
    assert!(circles_with("use crate::One; pub struct B;").contains("b -> a::one"));
    assert!(circles_with("pub struct B; fn f() { dbg!(super::a::two::two()); }").contains("b -> a"));
}
