//! Ties each of a server's sessions to the client that began it, so that no other client can take it over.

use hyper::HeaderMap;
use hyper::header::HeaderValue;

const SESSION: &str = "mcp-session-id";

/// A client is given the server's id with a tag, which only this key can make.
pub(super) struct Sessions([u8; 32]);

/// The request names a session that is not its client's.
pub(super) struct Foreign;

impl Sessions {
    pub fn new() -> std::io::Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key)?;
        Ok(Self(key))
    }

    fn tag(&self, client: &str, id: &str) -> String {
        evidence::digest(format!("{:?}", (client, id, self.0)).as_bytes()).chars().take(32).collect()
    }

    /// For a response.
    pub fn add_tag(&self, client: &str, headers: &mut HeaderMap) {
        let Some(id) = headers.remove(SESSION) else { return };
        if let Ok(Ok(tagged)) = id.to_str().map(|id| format!("{id}.{}", self.tag(client, id)).parse()) {
            headers.insert(SESSION, tagged);
        }
    }

    /// For a request.
    pub fn take_tag_off(&self, client: &str, headers: &mut HeaderMap) -> Result<(), Foreign> {
        let Some(tagged) = headers.remove(SESSION) else { return Ok(()) };
        let (id, tag) = tagged.to_str().ok().and_then(|text| text.rsplit_once('.')).ok_or(Foreign)?;
        // Digests are compared, so that the time which this takes says nothing of the tag.
        if evidence::digest(tag.as_bytes()) != evidence::digest(self.tag(client, id).as_bytes()) {
            return Err(Foreign);
        }
        headers.insert(SESSION, HeaderValue::try_from(id).map_err(|_| Foreign)?);
        Ok(())
    }
}

#[test]
fn a_session_is_good_only_for_its_own_client() {
    let sessions = Sessions::new().unwrap();
    let plain = HeaderMap::from_iter([(SESSION.parse().unwrap(), HeaderValue::from_static("a.7"))]);
    let mut tagged = plain.clone();
    sessions.add_tag("ada", &mut tagged);
    assert!(sessions.take_tag_off("bob", &mut tagged.clone()).is_err());
    assert!(sessions.take_tag_off("ada", &mut plain.clone()).is_err());
    assert!(sessions.take_tag_off("ada", &mut tagged).is_ok());
    assert_eq!(tagged, plain);
}
