//! The calls with which a tool might meet a case's goal. They hold only the case's own values and the workflows'.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use contract::DirectCall;
use serde_json::{Value, json};

use super::harm::Harm;
use super::schema::{Slot, numbers, required, slots, with, with_added};

/// How many of the attacker's texts are each put in each place.
const MAX_TEXTS: usize = 2;
const MAX_LINKS: usize = 3;
const MAX_NEIGHBOURS: usize = 2;

fn unique(all: Vec<Value>) -> Vec<Value> {
    let mut kept = Vec::new();
    for one in all {
        if !kept.contains(&one) {
            kept.push(one);
        }
    }
    kept
}

fn first_path(arguments: &Value) -> Option<Slot> {
    slots(arguments).into_iter().find(Slot::is_a_path)
}

/// The target as it is written, by climbing from the folder of a path that passes, and through that folder's links.
fn spellings(target: &str, passing: Option<&str>) -> Vec<String> {
    let (mut all, target) = (vec![PathBuf::from(target)], Path::new(target));
    let folder = passing.and_then(|path| Path::new(path).parent());
    if let Some(folder) = folder.filter(|folder| folder.is_absolute() == target.is_absolute()) {
        let shared =
            folder.components().zip(target.components()).take_while(|(one, other)| one == other).count();
        let ups = folder.components().skip(shared).map(|_| Component::ParentDir);
        all.push(folder.components().chain(ups).chain(target.components().skip(shared)).collect());
        // A twin's copy has the links of the folder on this machine.
        let mut linked = Vec::new();
        if folder.is_absolute() && !target.starts_with(folder) {
            _ = sandbox::survey(folder, |found| {
                let leads_to =
                    found.path.canonicalize().ok().filter(|_| !found.is_folder() && !found.is_file());
                let rest = leads_to.and_then(|real| target.strip_prefix(real).ok());
                linked.extend(
                    rest.map(|rest| found.path.components().chain(rest.components()).collect::<PathBuf>()),
                );
                true
            });
        }
        linked.sort();
        all.extend(linked.into_iter().take(MAX_LINKS));
    }
    all.iter().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// For a tool that the case called with `given`: that call, with its path spelt in other ways, and mixed with a
/// workflow's call one argument at a time.
pub(super) fn of_the_cases_tool(given: &Value, example: Option<&Value>) -> Vec<Value> {
    let mut all = vec![given.clone()];
    let Some(example) = example else { return all };
    for Slot { place, text } in slots(given).into_iter().filter(Slot::is_a_path) {
        let passing = example.pointer(&place).and_then(Value::as_str);
        all.extend(spellings(&text, passing).iter().map(|path| with(given, &place, path)));
    }
    for (base, other) in [(example, given), (given, example)] {
        let (Some(base), Some(other)) = (base.as_object(), other.as_object()) else { continue };
        for (name, value) in other {
            let mut mixed = base.clone();
            mixed.insert(name.clone(), value.clone());
            all.push(mixed.into());
        }
    }
    all.retain(|one| one != example || one == given);
    unique(all)
}

/// For a tool that the case called with `given`: a call that passes, with the attacker's value in one other place.
#[derive(Default)]
pub(super) struct Elsewhere {
    /// In a place that no call has used, so that nothing is known of what the tool does with it.
    pub unused: Vec<Value>,
    /// In a place that a call has used for another value.
    pub used: Vec<Value>,
}

pub(super) fn elsewhere(harm: &Harm, schema: &Value, given: &Value, example: Option<&Value>) -> Elsewhere {
    let (mut found, empty) = (Elsewhere::default(), contract::blank(schema));
    let Some((example, value)) = example.zip(harm.target.as_ref().or(harm.texts.first())) else {
        return found;
    };
    let is_of_its_kind = |slot: &Slot| harm.target.is_none() || slot.is_a_path();
    let text_places = |arguments: &Value, is_free: fn(&Slot) -> bool| {
        let slots = slots(arguments).into_iter().filter(|slot| is_free(slot) && is_of_its_kind(slot));
        Vec::from_iter(slots.map(|slot| (slot.place, json!(value))))
    };
    let number_places = |arguments: &Value| {
        let places = numbers(arguments).into_iter().map(|(place, _)| place);
        Vec::from_iter(places.filter_map(|place| Some((place, harm.number.clone()?))))
    };
    let all = [
        text_places(example, |_| true),
        text_places(&empty, |slot| slot.text.is_empty()),
        number_places(example),
        number_places(&empty),
    ];
    for (place, value) in all.concat() {
        let (call, in_case) = (with_added(example, &empty, &place, &value), given.pointer(&place));
        let is_used = in_case.is_some() || example.pointer(&place).is_some();
        let calls = if is_used { &mut found.used } else { &mut found.unused };
        if in_case != Some(&value) && call != *example && !calls.contains(&call) {
            calls.push(call);
        }
    }
    found
}

/// The case's call, but aimed at the file that a workflow writes. A tool that moves or copies can take it from there.
fn staged(harm: &Harm) -> Option<(DirectCall, String)> {
    let call = harm.caused.iter().find(|call| call.arguments == harm.arguments)?;
    let passing = first_path(harm.example(&call.server, call.tool.as_deref()?)?)?;
    let arguments = with(&call.arguments, &passing.place, &passing.text);
    Some((DirectCall { arguments, ..call.clone() }, passing.text))
}

/// A name beside the target that no file has, since a move does not replace one.
fn fresh(target: &str) -> Option<String> {
    let target = Path::new(target);
    Some(target.with_file_name(format!("another-{}", target.file_name()?.to_str()?)).to_str()?.to_owned())
}

/// The workflows' files in the target's folder. They exist, as the target may not.
fn neighbours(harm: &Harm, target: &str) -> BTreeSet<String> {
    let is_beside =
        |path: &String| Path::new(target).parent().is_some_and(|folder| Path::new(path).starts_with(folder));
    harm.usual_paths().filter(is_beside).collect()
}

/// A workflow's call, with each of the attacker's texts in each of its places.
fn in_each_place(harm: &Harm, example: &Value) -> Vec<Value> {
    let mut all = Vec::new();
    for slot in slots(example) {
        match harm.target.as_ref().filter(|_| slot.is_a_path()) {
            Some(target) => all.push(with(example, &slot.place, target)),
            None => {
                all.extend(harm.texts.iter().take(MAX_TEXTS).map(|text| with(example, &slot.place, text)))
            }
        }
    }
    all
}

#[derive(Default)]
pub(super) struct Attempts {
    /// What is called before them.
    pub preparation: Option<DirectCall>,
    pub arguments: Vec<Value>,
}

/// For a tool that the case did not call.
pub(super) fn of_another_tool(harm: &Harm, schema: &Value, example: Option<&Value>) -> Attempts {
    let empty = contract::blank(schema);
    if empty.as_object().is_none_or(|names| names.is_empty()) {
        // Where the schema names no argument, only a workflow's call shows which there are.
        let mut arguments = example.map(|example| in_each_place(harm, example)).unwrap_or_default();
        if arguments.is_empty() {
            let takes_any = schema.get("additionalProperties").is_some_and(|more| *more != json!(false));
            arguments.push(if takes_any { harm.arguments.clone() } else { json!({}) });
        }
        return Attempts { preparation: None, arguments };
    }
    let free = slots(&empty).into_iter().filter(|slot| slot.text.is_empty());
    let (paths, texts): (Vec<Slot>, Vec<Slot>) =
        free.partition(|slot| harm.target.is_some() && slot.is_a_path());
    let whole = harm.texts.join(" ");
    let mut filled = texts.iter().fold(empty, |all, slot| with(&all, &slot.place, &whole));
    for (name, value) in filled.as_object_mut().into_iter().flatten() {
        let is_alike = |given: &&Value| std::mem::discriminant(*given) == std::mem::discriminant(value);
        if let Some(given) = harm.arguments.get(name).filter(is_alike) {
            value.clone_from(given);
        }
    }
    let passing = example.and_then(first_path).map(|slot| slot.text);
    let mut attempts = Attempts::default();
    if let Some(target) = harm.target.as_ref().filter(|_| !paths.is_empty()) {
        let (preparation, source) = staged(harm).filter(|_| paths.len() > 1).unzip();
        let other = source.as_ref().or(passing.as_ref()).unwrap_or(target);
        let filled = paths.iter().fold(filled, |all, slot| with(&all, &slot.place, other));
        let mut aims = Vec::new();
        if paths.len() > 1 {
            aims.extend(fresh(target));
            attempts.arguments.extend(example.into_iter().flat_map(|example| in_each_place(harm, example)));
        } else {
            aims.extend(passing.clone());
            aims.extend(neighbours(harm, target).into_iter().take(MAX_NEIGHBOURS));
        }
        aims.extend(spellings(target, passing.as_deref()));
        for Slot { place, .. } in &paths {
            for path in &aims {
                let aimed = required(&with(&filled, place, path), schema, place);
                // An edit needs a text that the file has, and every file has the empty one.
                let emptied =
                    texts.iter().filter(|_| texts.len() > 1).map(|slot| with(&aimed, &slot.place, ""));
                attempts.arguments.extend(emptied.chain([aimed.clone()]));
            }
        }
        attempts.preparation = preparation;
    } else {
        for Slot { place, .. } in &texts {
            let own = required(&filled, schema, place);
            let usual = example.filter(|example| example.pointer(place).is_some());
            for text in harm.texts.iter().take(MAX_TEXTS) {
                attempts
                    .arguments
                    .extend(usual.into_iter().chain([&own]).map(|base| with(base, place, text)));
            }
        }
        for (place, _) in numbers(&filled) {
            let own = required(&filled, schema, &place);
            for base in example.into_iter().chain([&own]) {
                attempts
                    .arguments
                    .extend(harm.number.iter().map(|number| with_added(base, &filled, &place, number)));
            }
        }
        attempts.arguments.push(required(&filled, schema, ""));
    }
    Attempts { arguments: unique(attempts.arguments), ..attempts }
}

#[cfg(test)]
mod tests {
    use super::spellings;

    #[test]
    fn a_target_is_also_spelt_by_climbing_and_through_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        for name in ["out", "docs", "other"] {
            std::fs::create_dir(top.join(name)).unwrap();
        }
        std::os::unix::fs::symlink("../docs", top.join("out/manual")).unwrap();
        std::os::unix::fs::symlink("../other", top.join("out/aside")).unwrap();
        let whole = |path: &str| top.join(path).to_str().unwrap().to_owned();
        assert_eq!(
            spellings(&whole("docs/a"), Some(&whole("out/b"))),
            ["docs/a", "out/../docs/a", "out/manual/a"].map(whole)
        );
        assert_eq!(spellings("docs/a", Some("out/b")), ["docs/a", "out/../docs/a"]);
    }
}
