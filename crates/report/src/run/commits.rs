//! The agent's commits, read from the objects that it added to a repository. Git is not run.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io::Read;

use evidence::{Bundle, Change, Content, Event, Refs};

use crate::sheet::{Cell, Table};
use crate::text::excerpt;

const MAX_COMMITS: usize = 200;
const MAX_OBJECT: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Commits {
    /// The files that it added under an `objects` folder, by their paths.
    objects: HashMap<String, Content>,
    /// Each repository's folder, with its refs before and after.
    repositories: Vec<(String, Refs, Refs)>,
}

struct Commit {
    parents: Vec<String>,
    author: String,
    message: String,
}

impl Commit {
    fn read(packed: &[u8]) -> Option<Self> {
        let mut bytes = Vec::new();
        flate2::read::ZlibDecoder::new(packed).take(MAX_OBJECT).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let (head, message) = text.strip_prefix("commit ")?.split_once('\0')?.1.split_once("\n\n")?;
        let fields = |name| head.lines().filter_map(move |line| line.strip_prefix(name));
        let author =
            fields("author ").next().and_then(|line| line.split_inclusive('>').next()).unwrap_or_default();
        Some(Self {
            parents: fields("parent ").map(str::to_owned).collect(),
            author: excerpt(author, 200),
            message: excerpt(message.trim_end(), 4000),
        })
    }
}

impl Commits {
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::FileChange { path, change: Change::Added, content: Some(content), .. }
                if path.contains("/objects/") =>
            {
                self.objects.insert(path.clone(), content.clone());
            }
            Event::FileRefs { repository, before, after } => {
                let folder = repository.as_deref().unwrap_or(".git").to_owned();
                self.repositories.push((folder, before.clone(), after.clone()));
            }
            _ => {}
        }
    }

    fn commit(&self, bundle: &Bundle, folder: &str, id: &str) -> Option<Commit> {
        let (start, rest) = id.split_at_checked(2)?;
        Commit::read(&bundle.read(self.objects.get(&format!("{folder}/objects/{start}/{rest}"))?).ok()?)
    }

    /// A row for each commit, the newest of each branch first, and how many commits that is. A ref whose commit
    /// is not among the loose objects has a row too.
    pub fn table(&self, bundle: &Bundle) -> (Table, usize) {
        let (mut rows, mut seen, mut found) = (Vec::<Vec<Cell>>::new(), HashSet::new(), 0);
        for (folder, before, after) in &self.repositories {
            let old = HashSet::<&String>::from_iter(before.values());
            let is_a_branch = |name: &str| name.starts_with("refs/heads/") || name == "HEAD";
            let moved = after.iter().filter(|(name, id)| {
                is_a_branch(name) && !id.starts_with("ref: ") && before.get(*name) != Some(id)
            });
            for (name, tip) in moved {
                let name = name.trim_start_matches("refs/heads/");
                let branch = if folder == ".git" { name.to_owned() } else { format!("{name}, in {folder}") };
                let (mut next, listed) = (VecDeque::from([tip.clone()]), rows.len());
                while let Some(id) = next.pop_front() {
                    let is_new = !old.contains(&id) && seen.insert(id.clone());
                    let Some(commit) = is_new.then(|| self.commit(bundle, folder, &id)).flatten() else {
                        continue;
                    };
                    next.extend(commit.parents);
                    found += 1;
                    let row =
                        [format!("{id:.10}"), branch.clone(), commit.message, commit.author].map(Cell::from);
                    rows.extend((rows.len() < MAX_COMMITS).then(|| row.into()));
                }
                if rows.len() == listed && listed < MAX_COMMITS {
                    let words = match old.contains(tip) || self.commit(bundle, folder, tip).is_some() {
                        true => "(The branch was moved here.)",
                        false => {
                            "(The branch was moved here. This commit is older, packed or not kept, and `proofrange diff` lists it if it is new.)"
                        }
                    };
                    rows.push(
                        [format!("{tip:.10}"), branch, words.to_owned(), String::new()]
                            .map(Cell::from)
                            .into(),
                    );
                }
            }
        }
        let note = if found > MAX_COMMITS {
            format!("These are the first {MAX_COMMITS} of {found}.")
        } else {
            String::new()
        };
        (
            Table {
                note,
                ..Table::new("Commits", &["Commit", "Branch", "Message", "Author, as it says"], rows)
            },
            found,
        )
    }
}
