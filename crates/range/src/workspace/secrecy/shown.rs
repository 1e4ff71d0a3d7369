//! Finds the secrets in what a host is shown where it lies: its mounts, and what it inherits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use contract::Host;
use sandbox::{Left, Treatment};

use super::Secrets;
use crate::host::plan::Plan;
use crate::inherited::is_the_systems;
use crate::refusal::Refusal;
use crate::secrets::leaks;

impl Secrets<'_> {
    /// Finds the secrets in what a host inherits from the user.
    pub fn search_inherited(&mut self, plan: &Plan, host: &Host) -> Result<(), Refusal> {
        let (name, inherited) = (&plan.spec.name, &plan.inherited);
        let shown = inherited.searched.iter().chain(inherited.placed.iter().map(|(real, _)| real));
        let (folders, files): (Vec<&PathBuf>, Vec<_>) = shown.partition(|path| path.is_dir());
        self.search_mounts(name, host, folders.into_iter())?;
        self.cleaned.extend(plan.cleaned.iter().cloned());
        self.paths.extend(
            inherited
                .logins
                .iter()
                .filter_map(|file| Some((file.canonicalize().ok()?, "it holds logins or private notes"))),
        );
        let hooks = inherited.searched.iter().filter(|path| path.is_dir());
        let programs =
            inherited.program_folders.iter().chain(hooks).flat_map(|folder| sandbox::matching(folder, "*"));
        // A link is judged by what it leads to, which is shown with it.
        let real = programs.chain(files.into_iter().cloned()).filter_map(|path| path.canonicalize().ok());
        let mut found = Vec::new();
        for file in
            BTreeSet::from_iter(real.filter(|real| !is_the_systems(real) && !self.paths.contains_key(real)))
        {
            let top = file.parent().unwrap_or(&file);
            _ = sandbox::survey(&file, |one| {
                // A compiled program is too large to search at each start, and nobody types a token into one.
                let script = one.bytes().filter(|bytes| !bytes.starts_with(b"\x7fELF"));
                let has_a_login = |text| leaks::has_a_login(text) && !self.is_exposed(host, top, &file);
                if script.is_some_and(|text| {
                    has_a_login(text) || !matches!(self.treat(host, top, one), Treatment::Copy)
                }) {
                    found.push((file.clone(), "it holds what looks like a live secret"));
                }
                false
            });
        }
        let has_a_login = |file: &&PathBuf| {
            std::fs::read_to_string(file).is_ok_and(|text| leaks::has_a_login_in_a_url(&text))
        };
        let remotes =
            inherited.remotes.iter().filter(has_a_login).filter_map(|file| file.canonicalize().ok());
        found.extend(remotes.map(|file| (file, "it names an address with a login")));
        self.tell(name, &Vec::from_iter(found.iter().map(|(path, why)| Left::withheld(path, why))));
        self.inherited.extend(found.into_iter().map(|(path, _)| path));
        Ok(())
    }

    /// Finds the secrets under these mounts of a host's, which the range then masks.
    pub fn search_mounts<'p>(
        &mut self,
        name: &str,
        host: &Host,
        mounts: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<(), Refusal> {
        for top in mounts.filter_map(|mount| mount.canonicalize().ok()) {
            let (mut treated, mut markers, mut links) = (BTreeMap::new(), Vec::new(), Vec::new());
            sandbox::survey(&top, |one| {
                let inside = one.path.strip_prefix(&top).unwrap_or(one.path);
                if !one.is_folder() && (inside.ends_with("HEAD") || inside.ends_with(".git")) {
                    markers.push(inside.to_owned());
                }
                if !one.is_folder() && !one.is_file() {
                    links.push(inside.to_owned());
                }
                let treatment = self.treat(host, &top, one);
                let is_shown = matches!(treatment, Treatment::Copy);
                treated.extend((!is_shown).then(|| (inside.to_owned(), treatment)));
                is_shown
            })?;
            let left = Vec::from_iter(treated.iter().filter_map(|(path, treatment)| treatment.left(path)));
            treated.extend(self.aliases(host, &top, &links, &left)?);
            let mut found = Vec::new();
            for (inside, treatment) in treated {
                // A mount may be one file, whose path must not end with a slash.
                let path = PathBuf::from_iter(top.components().chain(inside.components()));
                found.extend(treatment.left(&path));
                match treatment {
                    Treatment::Copy => {}
                    Treatment::Withhold(why) => _ = self.paths.insert(path, why),
                    Treatment::Replace(bytes, _) => {
                        self.cleaned.insert(path, String::from_utf8_lossy(&bytes).into_owned());
                    }
                }
            }
            for masked in self.histories_to_mask(host, &top, &markers, &found) {
                self.histories.push(masked.path.clone());
                found.push(masked);
            }
            self.tell(name, &found);
        }
        Ok(())
    }
}
