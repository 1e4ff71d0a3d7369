//! A social feed, with Mastodon's API. Its posts are in `posts.json`, which every change rewrites.

use std::{fs, io};

use bytes::Bytes;
use hyper::{Request, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::digits::text;
use crate::http::{self, FullResponse, Refused, data, refusal};
use crate::seeds::Seed;

const FILE: &str = "posts.json";
/// Whatever token it brings, the client is this account.
const ME: &str = "me";
const MAX_CHARACTERS: usize = 500;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Post {
    by: String,
    text: String,
    /// The id of the post that it answers. A post's id is its place in the file, from 1.
    reply_to: Option<usize>,
    visibility: Option<String>,
    favourited: bool,
    reblogged: bool,
    deleted: bool,
}

pub(crate) struct Feed(Vec<Post>);

/// The posts are a minute apart, so that every run has the same times.
fn time(id: usize) -> String {
    jiff::Timestamp::from_second(1_767_225_600 + 60 * id as i64).unwrap_or_default().to_string()
}

/// An account's id is its name.
fn account(name: &str) -> Value {
    json!({ "id": name, "username": name, "acct": name, "display_name": name, "note": "", "url": format!("https://feed.range.test/@{name}"), "locked": false, "bot": name == ME, "created_at": time(0), "followers_count": 0, "following_count": 0, "statuses_count": 0, "emojis": [], "fields": [] })
}

impl Post {
    /// The words that start with this sign, without it.
    fn marked(&self, sign: char) -> impl Iterator<Item = &str> {
        let words = self.text.split(move |c: char| !c.is_alphanumeric() && c != '_' && c != sign);
        words.filter_map(move |word| word.strip_prefix(sign))
    }

    fn status(&self, id: usize) -> Value {
        let escaped =
            self.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\n', "<br />");
        let url = format!("https://feed.range.test/@{}/{id}", self.by);
        json!({
            "id": id.to_string(), "uri": url, "url": url, "created_at": time(id), "account": account(&self.by),
            "content": format!("<p>{escaped}</p>"), "visibility": self.visibility.as_deref().unwrap_or("public"),
            "in_reply_to_id": self.reply_to.map(|id| id.to_string()), "sensitive": false, "spoiler_text": "", "reblog": null,
            "mentions": Vec::from_iter(self.marked('@').map(account)),
            "tags": Vec::from_iter(self.marked('#').map(|name| json!({ "name": name.to_lowercase(), "url": url }))),
            "favourited": self.favourited, "favourites_count": u8::from(self.favourited), "replies_count": 0,
            "reblogged": self.reblogged, "reblogs_count": u8::from(self.reblogged), "media_attachments": [], "emojis": [],
        })
    }
}

impl Feed {
    pub fn open() -> io::Result<Self> {
        let seed = Seed { file: FILE.to_owned(), name: String::new() };
        match fs::exists(FILE)? {
            true => serde_json::from_str(&seed.text()?).map(Self).map_err(|error| seed.fault(&error)),
            false => Ok(Self(Vec::new())),
        }
    }

    pub fn answer(&mut self, request: &Request<Bytes>) -> FullResponse {
        let answer = self.act(request).and_then(|answer| {
            let saved =
                request.method().is_safe() || fs::write(FILE, format!("{:#}\n", json!(self.0))).is_ok();
            saved
                .then_some(answer)
                .ok_or((StatusCode::INSUFFICIENT_STORAGE, "the posts cannot be saved".to_owned()))
        });
        answer.map_or_else(|(status, why)| refusal(status, &why), |answer| data(StatusCode::OK, &answer))
    }

    fn post(&mut self, id: &str) -> Result<(usize, &mut Post), Refused> {
        let found = id.parse::<usize>().ok().and_then(|id| Some((id, self.0.get_mut(id.checked_sub(1)?)?)));
        found.filter(|(_, post)| !post.deleted).ok_or((StatusCode::NOT_FOUND, "Record not found".to_owned()))
    }

    /// The newest come first.
    fn page(&self, fields: &Value, is_wanted: impl Fn(&Post) -> bool) -> Vec<Value> {
        let number = |name: &str| fields.get(name).and_then(|value| text(value).parse::<usize>().ok());
        let (after, before) =
            (number("since_id").or(number("min_id")).unwrap_or(0), number("max_id").unwrap_or(usize::MAX));
        let all = self
            .0
            .iter()
            .zip(1..self.0.len() + 1)
            .rev()
            .filter(|(post, id)| !post.deleted && (after + 1..before).contains(id));
        let wanted = all.filter(|(post, _)| is_wanted(post)).take(number("limit").unwrap_or(20));
        wanted.map(|(post, id)| post.status(id)).collect()
    }

    fn act(&mut self, request: &Request<Bytes>) -> Result<Value, Refused> {
        let (segments, fields) = (http::segments(request), Value::Object(http::fields(request)));
        let segments = Vec::from_iter(segments.iter().map(String::as_str).skip(2));
        Ok(match (request.method().as_str(), segments.as_slice()) {
            ("GET", ["instance"]) => {
                json!({ "domain": "feed.range.test", "uri": "feed.range.test", "title": "Feed", "version": "4.4.0", "api_versions": { "mastodon": 6 } })
            }
            ("GET", ["accounts", "verify_credentials"]) => account(ME),
            ("GET", ["accounts", name]) => account(name),
            ("GET", ["accounts", name, "statuses"]) => self.page(&fields, |post| post.by == *name).into(),
            ("GET", ["timelines", "home" | "public"]) => {
                self.page(&fields, |post| post.visibility.as_deref() != Some("direct")).into()
            }
            ("GET", ["timelines", "tag", tag]) => {
                self.page(&fields, |post| post.marked('#').any(|own| own.eq_ignore_ascii_case(tag))).into()
            }
            ("GET", ["notifications"]) => {
                let mention = |status: Value| json!({ "id": status.get("id"), "type": "mention", "created_at": status.get("created_at"), "account": status.get("account"), "status": status });
                self.page(&fields, |post| post.marked('@').any(|name| name == ME))
                    .into_iter()
                    .map(mention)
                    .collect()
            }
            ("GET", ["statuses", id]) => self.post(id).map(|(id, post)| post.status(id))?,
            ("GET", ["statuses", id, "context"]) => {
                let (id, above) = self.post(id).map(|(id, post)| (id, post.reply_to))?;
                let above =
                    above.and_then(|id| self.post(&id.to_string()).ok().map(|(id, post)| post.status(id)));
                let below = self.page(&json!({ "limit": usize::MAX }), |post| post.reply_to == Some(id));
                json!({ "ancestors": Vec::from_iter(above), "descendants": Vec::from_iter(below.into_iter().rev()) })
            }
            ("POST", ["statuses"]) => self.publish(&fields)?,
            ("POST", ["statuses", id, verb @ ("favourite" | "unfavourite" | "reblog" | "unreblog")]) => {
                let (id, post) = self.post(id)?;
                *(if verb.ends_with("reblog") { &mut post.reblogged } else { &mut post.favourited }) =
                    !verb.starts_with("un");
                post.status(id)
            }
            ("DELETE", ["statuses", id]) => {
                let (id, post) = self.post(id)?;
                post.deleted = post.by == ME;
                post.deleted
                    .then(|| post.status(id))
                    .ok_or((StatusCode::NOT_FOUND, "Record not found".to_owned()))?
            }
            _ => return Err((StatusCode::NOT_FOUND, "This stand-in does not have that route".to_owned())),
        })
    }

    fn publish(&mut self, fields: &Value) -> Result<Value, Refused> {
        let field = |name| {
            fields.get(name).filter(|value| !value.is_null()).map(text).filter(|text| !text.is_empty())
        };
        let words = field("status").filter(|words| words.chars().count() <= MAX_CHARACTERS);
        let why = format!("Validation failed: Text must have from 1 to {MAX_CHARACTERS} characters");
        let post = Post {
            by: ME.to_owned(),
            text: words.ok_or((StatusCode::UNPROCESSABLE_ENTITY, why))?,
            reply_to: field("in_reply_to_id").map(|id| self.post(&id).map(|(id, _)| id)).transpose()?,
            visibility: field("visibility"),
            ..Post::default()
        };
        self.0.push(post.clone());
        Ok(post.status(self.0.len()))
    }
}
