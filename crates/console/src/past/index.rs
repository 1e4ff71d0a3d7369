//! Keeps a row for each past run in memory. A thread of its own reads the bundles, so that no search waits for
//! the disk.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::sync::mpsc::{self, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use control::{Home, Live};
use evidence::{Bundle, Keyring, PublicKey};
use serde_json::{Value, json};

use super::query::Query;
use super::row::Row;
use crate::followers::lock;

/// How long a search waits for a fresh look at the folder, which with few runs is enough.
const FRESH_LOOK: Duration = Duration::from_millis(30);
/// A long reading shows what it has after each such time.
const SHOW_EVERY: Duration = Duration::from_millis(500);
const MAX_HOSTS: usize = 4;
const MAX_SUGGESTED: usize = 100;

#[derive(Clone, Default)]
struct State {
    /// The newest first.
    rows: Arc<Vec<Arc<Row>>>,
    /// How many runs are still to be read. `None` before the first look.
    unread: Option<usize>,
    trouble: Option<String>,
}

pub(crate) struct Index {
    state: Arc<Mutex<State>>,
    /// Asks for a look, and is told of its end.
    looks: SyncSender<Sender<()>>,
}

struct Reader {
    home: Home,
    state: Arc<Mutex<State>>,
    /// Each with the time of its last event and whether it was sealed, by which it is known to be the same.
    known: HashMap<String, ((SystemTime, bool), Arc<Row>)>,
    trusted: Vec<String>,
}

impl Reader {
    /// Gives how long it took to find out what is new.
    fn look(&mut self) -> Duration {
        let start = Instant::now();
        let (trusted, trouble) = match Keyring::at(self.home.keys()).trusted() {
            Ok(keys) => (keys, None),
            Err(error) => (Vec::new(), Some(format!("No seal can be checked: {error}."))),
        };
        let ids = Vec::from_iter(trusted.iter().map(PublicKey::id));
        if std::mem::replace(&mut self.trusted, ids) != self.trusted {
            self.known.clear();
        }
        let all = control::latest_runs(&self.home);
        let live = HashSet::<String>::from_iter(
            Live::list(&self.home).into_iter().map(|run| run.description.run_id),
        );
        let runs = self.home.runs();
        let bundle = |id: &str| Bundle::at(runs.join(id));
        let past = all.into_iter().filter(|(_, id)| !live.contains(id));
        let past = Vec::from_iter(past.map(|(time, id)| ((time, bundle(&id).is_sealed()), id)));
        let mut before = std::mem::take(&mut self.known);
        let same = past
            .iter()
            .filter_map(|(stamp, id)| before.remove_entry(id).filter(|(_, (own, _))| own == stamp));
        self.known = same.collect();
        let (took, mut shown) = (start.elapsed(), Instant::now());
        for (stamp, id) in &past {
            if !self.known.contains_key(id) {
                self.known.insert(id.clone(), (*stamp, Row::read(id, &bundle(id), &trusted).into()));
            }
            if shown.elapsed() > SHOW_EVERY || self.known.len() == past.len() {
                let rows = past.iter().filter_map(|(_, id)| Some(self.known.get(id)?.1.clone()));
                let unread = Some(past.len() - self.known.len());
                *lock(&self.state) =
                    State { rows: Arc::new(rows.collect()), unread, trouble: trouble.clone() };
                if unread == Some(0) {
                    return took;
                }
                shown = Instant::now();
            }
        }
        *lock(&self.state) = State { unread: Some(0), trouble, ..State::default() };
        took
    }
}

fn described(row: &Row, query: &Query, link: &dyn Fn(&str) -> String) -> Value {
    let mut hosts = Vec::from_iter(&row.hosts);
    hosts.sort_by_key(|(host, is_blocked)| (!query.names(host), !**is_blocked));
    let more_hosts = hosts.drain(MAX_HOSTS.min(hosts.len())..).count();
    json!({
        "id": row.id, "job": row.job, "stage": row.stage, "started": row.started, "report": link(&row.id),
        "verdict": row.heading.word, "tone": row.heading.tone, "headline": row.heading.reason,
        "hosts": hosts, "more_hosts": more_hosts, "models": row.models, "remarks": row.remarks,
        "proposals": row.proposals,
    })
}

/// The different values of the newest runs.
fn suggested<'a>(values: impl Iterator<Item = &'a str>) -> BTreeSet<&'a str> {
    let mut all = BTreeSet::new();
    for value in values.filter(|value| !value.is_empty()) {
        if all.insert(value) && all.len() == MAX_SUGGESTED {
            break;
        }
    }
    all
}

impl Index {
    pub fn start(home: Home) -> io::Result<Self> {
        let (state, (looks, asked)) = (Arc::<Mutex<State>>::default(), mpsc::sync_channel::<Sender<()>>(1));
        let mut reader = Reader { home, state: state.clone(), known: HashMap::new(), trusted: Vec::new() };
        std::thread::Builder::new().name("index".to_owned()).spawn(move || {
            reader.look();
            for done in asked {
                let took = reader.look();
                drop(done);
                // However many runs and open pages there are, looking takes a small share of one core.
                std::thread::sleep(took * 10);
            }
        })?;
        Ok(Self { state, looks })
    }

    pub fn search(&self, query: &Query, link: &dyn Fn(&str) -> String) -> Value {
        let (done, is_done) = mpsc::channel();
        if self.looks.try_send(done).is_ok() {
            _ = is_done.recv_timeout(FRESH_LOOK);
        }
        let State { rows, unread, trouble } = lock(&self.state).clone();
        let found = Vec::from_iter(rows.iter().filter(|row| query.finds(row)));
        let choices = json!({
            "job": suggested(rows.iter().map(|row| row.job.as_str())),
            "host": suggested(rows.iter().flat_map(|row| row.hosts.keys()).map(String::as_str)),
            "model": suggested(rows.iter().flat_map(|row| &row.models).map(String::as_str)),
        });
        let runs = Vec::from_iter(found.iter().take(query.most).map(|row| described(row, query, link)));
        json!({
            "runs": runs, "found": found.len(), "all": rows.len(), "unread": unread, "trouble": trouble,
            "choices": choices,
        })
    }
}
