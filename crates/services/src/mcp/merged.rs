//! One stdio MCP server that stands for all of a guard's. A tool or a prompt keeps its name, unless two servers
//! have it.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use contract::Verbatim;
use serde_json::{Value, json};

use super::protocol::error;
use super::shim::{Relay, Shim, print, serve_lines};
use super::sync::lock;

const MAX_PAGES: usize = 100;
const BAD_PARAMS: i64 = -32_602;
/// Each list's method, the key of its items, and the field that tells one from another.
const LISTS: [(&str, &str, &str); 4] = [
    ("tools/list", "tools", "name"),
    ("prompts/list", "prompts", "name"),
    ("resources/list", "resources", "uri"),
    ("resources/templates/list", "resourceTemplates", "uriTemplate"),
];

struct Merged {
    servers: Vec<(String, Arc<Shim>)>,
    routes: Mutex<Routes>,
}

/// For each list's key and each name that the client knows: its server, and the name there.
type Routes = BTreeMap<(&'static str, String), (usize, String)>;

/// Passes each line of standard input on to the guard at `url`, with these headers, until the input ends.
pub fn serve(url: &str, servers: &[String], headers: &[(&'static str, String)]) -> io::Result<()> {
    if let [only] = servers {
        return serve_lines(Arc::new(Shim::at(format!("{url}/{only}"), headers.into(), Box::new(print))?));
    }
    let connect = |(at, name): (usize, &String)| {
        let shim =
            Shim::at(format!("{url}/{name}"), headers.into(), Box::new(move |message| hear(at, message)))?;
        Ok((name.clone(), Arc::new(shim)))
    };
    let servers = servers.iter().enumerate().map(connect).collect::<io::Result<_>>()?;
    serve_lines(Arc::new(Merged { servers, routes: Mutex::default() }))
}

/// Prints what a server says unasked. The id of a request of its own gains the server's number.
fn hear(server: usize, message: &Verbatim) {
    if message.get("method").is_none() {
        return;
    }
    let mut message = message.clone();
    if let Some(id) = message.field("id") {
        message.replace("/id", json!(format!("{server} {id}")).into());
    }
    print(&message);
}

fn is_good(answer: &Verbatim) -> bool {
    answer.get("result").is_some()
}

/// The first that is no error, or else the first.
fn best(answers: Vec<Verbatim>) -> Verbatim {
    answers.iter().find(|one| is_good(one)).or(answers.first()).cloned().unwrap_or_default()
}

impl Relay for Merged {
    fn relay(&self, message: &Verbatim) {
        let Some(method) = message.get("method").and_then(Value::as_str) else {
            return self.answer_a_server(message);
        };
        let list = LISTS.iter().find(|(own, ..)| *own == method);
        let answer = match (method, list) {
            (_, Some(list)) => self.list(message, *list),
            ("initialize" | "server/discover", _) => self.greet(message),
            ("tools/call", _) => self.route(message, "/params/name", &["tools"]),
            ("prompts/get", _) => self.route(message, "/params/name", &["prompts"]),
            ("resources/read" | "resources/subscribe" | "resources/unsubscribe", _) => {
                self.route(message, "/params/uri", &["resources", "resourceTemplates"])
            }
            ("completion/complete", _) if message.pointer("/params/ref/name").is_some() => {
                self.route(message, "/params/ref/name", &["prompts"])
            }
            ("completion/complete", _) => self.route(message, "/params/ref/uri", &["resourceTemplates"]),
            _ => best(self.ask_all(message)),
        };
        if message.get("id").is_some() {
            print(&answer);
        }
    }

    fn shims(&self) -> Vec<&Shim> {
        self.servers.iter().map(|(_, shim)| &**shim).collect()
    }
}

impl Merged {
    /// Side by side, since a subscription is answered only when it ends.
    fn ask_all(&self, message: &Verbatim) -> Vec<Verbatim> {
        std::thread::scope(|scope| {
            let threads =
                Vec::from_iter(self.shims().into_iter().map(|shim| scope.spawn(|| shim.pass(message))));
            threads.into_iter().map(|thread| thread.join().unwrap_or_default()).collect()
        })
    }

    fn answer_a_server(&self, message: &Verbatim) {
        let tagged = message.get("id").and_then(Value::as_str).and_then(|id| id.split_once(' '));
        let Some((server, id)) = tagged else { return };
        let server = server.parse().ok().and_then(|at: usize| self.servers.get(at));
        if let Some(((_, shim), id)) = server.zip(Verbatim::read(id.as_bytes())) {
            let mut message = message.clone();
            message.replace("/id", id);
            shim.pass(&message);
        }
    }

    /// It can do what any server can, in the revisions that all of them speak.
    fn greet(&self, message: &Verbatim) -> Verbatim {
        let answers = self.ask_all(message);
        // A client that is refused discovery shakes hands instead, which every server understands.
        let is_discovery = message.get("method").is_some_and(|method| method == "server/discover");
        if let Some(refusal) = answers.iter().find(|one| is_discovery && !is_good(one)) {
            return refusal.clone();
        }
        let results = Vec::from_iter(answers.iter().filter_map(|one| one.get("result")));
        let of_all = |key| results.iter().filter_map(move |result| result.get(key));
        let mut answer = best(answers.clone());
        let Some(result) = answer.get_mut("result").and_then(Value::as_object_mut) else { return answer };
        let capabilities = of_all("capabilities").filter_map(Value::as_object).flatten();
        result
            .insert("capabilities".to_owned(), capabilities.map(|(name, own)| (name, own.clone())).collect());
        if let Some(oldest) = of_all("protocolVersion").min_by_key(|version| version.as_str()) {
            result.insert("protocolVersion".to_owned(), oldest.clone());
            result.insert(
                "serverInfo".to_owned(),
                json!({ "name": "proofrange", "version": env!("CARGO_PKG_VERSION") }),
            );
        }
        if let Some(Value::Array(versions)) = result.get_mut("supportedVersions") {
            versions.retain(|one| {
                of_all("supportedVersions").all(|all| all.as_array().is_some_and(|all| all.contains(one)))
            });
        }
        let instructions = Vec::from_iter(of_all("instructions").filter_map(Value::as_str)).join("\n\n");
        result.extend((!instructions.is_empty()).then(|| ("instructions".to_owned(), instructions.into())));
        answer
    }

    /// Every page of every server's list, as one.
    fn list(&self, message: &Verbatim, (method, key, field): (&str, &'static str, &str)) -> Verbatim {
        let (mut firsts, mut items) = (Vec::new(), Vec::new());
        for (at, (_, shim)) in self.servers.iter().enumerate() {
            let mut params =
                Value::from_iter(message.pointer("/params/_meta").map(|meta| ("_meta", meta.clone())));
            for page in 0..MAX_PAGES {
                let mut request = Verbatim::from(
                    json!({ "jsonrpc": "2.0", "id": null, "method": method, "params": params }),
                );
                request.replace("/id", message.field("id").unwrap_or_default());
                let answer = shim.pass(&request);
                let own =
                    answer.part(&format!("/result/{key}")).and_then(|all| all.items()).unwrap_or_default();
                items.extend(own.into_iter().map(|item| (at, item)));
                let cursor = answer.pointer("/result/nextCursor").filter(|next| next.is_string()).cloned();
                firsts.extend((page == 0).then_some(answer));
                let Some((cursor, fields)) = cursor.zip(params.as_object_mut()) else { break };
                fields.insert("cursor".to_owned(), cursor);
            }
        }
        let name_of =
            |item: &Verbatim| item.get(field).and_then(Value::as_str).unwrap_or_default().to_owned();
        let names = Vec::from_iter(items.iter().map(|(at, item)| (*at, name_of(item))));
        let mut routes = lock(&self.routes);
        routes.retain(|(own, _), _| *own != key);
        for ((at, item), (_, name)) in items.iter_mut().zip(&names) {
            let is_shared = field == "name" && names.iter().any(|(other, its)| other != at && its == name);
            let server = self.servers.get(*at).filter(|_| is_shared);
            let known_as = server.map_or_else(|| name.clone(), |(server, _)| format!("{server}_{name}"));
            item.replace(&format!("/{field}"), json!(known_as).into());
            routes.entry((key, known_as)).or_insert((*at, name.clone()));
        }
        let mut answer = best(firsts);
        answer.replace(&format!("/result/{key}"), items.into_iter().map(|(_, item)| item).collect());
        answer
            .get_mut("result")
            .and_then(Value::as_object_mut)
            .map(|result| result.shift_remove("nextCursor"));
        answer
    }

    /// Sends the message to the server in whose `lists` the name at `place` is.
    fn route(&self, message: &Verbatim, place: &str, lists: &[&str]) -> Verbatim {
        let name = message.pointer(place).and_then(Value::as_str).unwrap_or_default();
        let find = || {
            let routes = lock(&self.routes);
            let own = || routes.iter().filter(|((list, _), _)| lists.contains(list));
            let exact = own().find(|((_, known_as), _)| known_as == name).map(|(_, route)| route.clone());
            let fitting = own().filter_map(|((_, template), (at, _))| {
                Some((template.split_once('{').filter(|(start, _)| name.starts_with(start))?.0.len(), *at))
            });
            exact.or(fitting.max().map(|(_, at)| (at, name.to_owned())))
        };
        let after_listing = || {
            LISTS
                .iter()
                .filter(|(_, key, _)| lists.contains(key))
                .for_each(|list| _ = self.list(message, *list));
            find()
        };
        let found = find().or_else(after_listing).and_then(|(at, name)| Some((self.servers.get(at)?, name)));
        let Some(((_, shim), name)) = found else {
            return error(message.field("id"), BAD_PARAMS, &format!("no server lists `{name}`"));
        };
        let mut message = message.clone();
        message.replace(place, json!(name).into());
        shim.pass(&message)
    }
}
