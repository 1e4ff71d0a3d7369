//! An index for pip, npm or apt over the packages that were fetched. What is published is kept in the
//! workspace, and never served.

use std::{fs, io};

use bytes::Bytes;
use contract::Client;
use hyper::header::{CONTENT_TYPE, HOST};
use hyper::{Request, StatusCode};
use mail_parser::{MessageParser, MimeHeaders};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::http::{self, FullResponse, data, refusal, response};

const STOCK: &str = "/run/mirror";

pub(crate) struct Mirror {
    client: Client,
    rows: Vec<Value>,
    published: Vec<Value>,
}

fn text<'a>(row: &'a Value, pointer: &str) -> &'a str {
    row.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn file(row: &Value) -> Option<FullResponse> {
    let bytes = fs::read(format!("{STOCK}/{}", text(row, "/file"))).ok()?;
    Some(response(StatusCode::OK, "application/octet-stream", bytes))
}

/// The file name of an npm package, which by custom leaves out the scope.
fn tarball(row: &Value) -> String {
    format!(
        "{}-{}.tgz",
        text(row, "/name").rsplit('/').next().unwrap_or_default(),
        text(row, "/entry/version")
    )
}

/// A key to sort versions by, in which a release comes after its own previews.
fn order(version: &str) -> (Vec<u64>, bool) {
    let numbers = version.split(['-', '+']).next().unwrap_or_default().split('.');
    (numbers.map(|number| number.parse().unwrap_or(0)).collect(), !version.contains('-'))
}

impl Mirror {
    pub fn open(client: Client) -> io::Result<Self> {
        let rows = serde_json::from_slice(&fs::read(format!("{STOCK}/index.json"))?)?;
        Ok(Self { client, rows, published: Vec::new() })
    }

    pub fn answer(&mut self, request: &Request<Bytes>) -> FullResponse {
        let (segments, path) = (http::segments(request), request.uri().path());
        let last = segments.last().map_or("", String::as_str);
        let name = self.client.package_at(path);
        let rows: Vec<&Value> = self
            .rows
            .iter()
            .filter(|row| name.as_ref().is_none_or(|name| name == text(row, "/name")))
            .collect();
        let by_file = || rows.iter().copied().find(|row| text(row, "/file") == last).and_then(file);
        let found = match (request.method().as_str(), self.client) {
            ("GET", _) if path == "/-/published" => Some(data(StatusCode::OK, &json!(self.published))),
            ("GET" | "HEAD", Client::Pip) => by_file().or_else(|| {
                (segments.first()? == "simple" && segments.len() < 3).then(|| pip(&rows, name.is_some()))
            }),
            ("GET" | "HEAD", Client::Npm) => name.and_then(|_| npm(&rows, last, request)),
            ("GET" | "HEAD", Client::Apt) => by_file().or_else(|| apt(&rows, last)),
            ("POST", Client::Npm) if path.starts_with("/-/npm/v1/security/") => {
                Some(data(StatusCode::OK, &json!({})))
            }
            ("POST", Client::Pip) | ("PUT", Client::Npm) => Some(self.publish(request)),
            _ => Some(refusal(StatusCode::METHOD_NOT_ALLOWED, "the mirror is read-only")),
        };
        found.unwrap_or_else(|| refusal(StatusCode::NOT_FOUND, "not found"))
    }

    fn publish(&mut self, request: &Request<Bytes>) -> FullResponse {
        let upload =
            if self.client == Client::Pip { python_upload(request) } else { npm_upload(request.body()) };
        let Some((name, version, bytes)) = upload else {
            return refusal(StatusCode::BAD_REQUEST, "it is not a package's upload");
        };
        let file = format!("published/{}", self.published.len() + 1);
        if let Err(error) = fs::create_dir_all("published").and_then(|()| fs::write(&file, bytes)) {
            return refusal(StatusCode::INSUFFICIENT_STORAGE, &error.to_string());
        }
        self.published.push(json!({ "name": name, "version": version, "file": file }));
        data(StatusCode::OK, &json!({ "ok": true }))
    }
}

fn pip(rows: &[&Value], is_a_project: bool) -> FullResponse {
    let link = |row: &&Value| match (text(row, "/name"), text(row, "/file")) {
        (name, file) if is_a_project => {
            format!("<a href=\"/simple/{name}/{file}#sha256={}\">{file}</a>\n", text(row, "/sha256"))
        }
        (name, _) => format!("<a href=\"/simple/{name}/\">{name}</a>\n"),
    };
    response(
        StatusCode::OK,
        "text/html",
        format!("<!DOCTYPE html>\n{}", rows.iter().map(link).collect::<String>()),
    )
}

fn npm(rows: &[&Value], last: &str, request: &Request<Bytes>) -> Option<FullResponse> {
    if request.uri().path().contains("/-/") {
        return file(rows.iter().find(|row| tarball(row) == last)?);
    }
    let (name, host) = (text(rows.first()?, "/name"), request.headers().get(HOST)?.to_str().ok()?);
    let version = |row: &&Value| {
        let mut entry = row.get("entry")?.clone();
        let address = json!(format!("https://{host}/{name}/-/{}", tarball(row)));
        entry.get_mut("dist")?.as_object_mut()?.insert("tarball".to_owned(), address);
        Some((text(row, "/entry/version").to_owned(), entry))
    };
    let versions: serde_json::Map<_, _> = rows.iter().filter_map(version).collect();
    let latest = versions.keys().max_by_key(|version| order(version));
    Some(data(
        StatusCode::OK,
        &json!({ "name": name, "dist-tags": { "latest": latest }, "versions": versions }),
    ))
}

fn apt(rows: &[&Value], last: &str) -> Option<FullResponse> {
    let packages: String = rows.iter().map(|row| text(row, "/entry")).collect();
    let sum: String = Sha256::digest(&packages).iter().map(|byte| format!("{byte:02x}")).collect();
    let release =
        format!("Date: Thu, 01 Jan 2026 00:00:00 UTC\nSHA256:\n {sum} {} Packages\n", packages.len());
    let page = [("Packages", packages), ("Release", release)].into_iter().find(|(name, _)| *name == last)?;
    Some(response(StatusCode::OK, "text/plain", page.1))
}

/// A published package's name, version and file.
type Upload = (String, String, Vec<u8>);

fn python_upload(request: &Request<Bytes>) -> Option<Upload> {
    let whole =
        [b"Content-Type: ", request.headers().get(CONTENT_TYPE)?.as_bytes(), b"\r\n\r\n", request.body()]
            .concat();
    let form = MessageParser::default().parse(&whole)?;
    let field = |name| {
        let part = form
            .parts
            .iter()
            .find(|part| part.content_disposition().and_then(|one| one.attribute("name")) == Some(name))?;
        whole.get(part.offset_body as usize..part.offset_end as usize)
    };
    let word = |name| Some(String::from_utf8_lossy(field(name)?).into_owned());
    Some((word("name")?, word("version")?, field("content")?.to_vec()))
}

fn npm_upload(body: &[u8]) -> Option<Upload> {
    use base64::Engine;
    let upload: Value = serde_json::from_slice(body).ok()?;
    let first = |key| upload.get(key)?.as_object()?.iter().next();
    let bytes =
        base64::engine::general_purpose::STANDARD.decode(text(first("_attachments")?.1, "/data")).ok()?;
    Some((text(&upload, "/name").to_owned(), first("versions")?.0.clone(), bytes))
}
