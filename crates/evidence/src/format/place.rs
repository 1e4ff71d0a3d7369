//! Reads the URL of a recorded request: which server or tool it is for, and how to name it.

const TOOLS: &str = "tools.range.test/";

/// Where a request's URL leads.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    /// A host, with its port if the URL has one.
    Server(&'a str),
    /// A tool server, for one of its protocol's own messages.
    ToolServer(&'a str),
    /// A tool server, for one of its tools, resources or prompts.
    Offering(&'a str),
}

impl<'a> Place<'a> {
    pub fn of(url: &'a str) -> Self {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        match rest.strip_prefix(TOOLS).map(|path| path.split_once('/').ok_or(path)) {
            Some(Ok((server, _))) => Self::Offering(server),
            Some(Err(server)) => Self::ToolServer(server),
            None => Self::Server(rest.split(['/', '?']).next().unwrap_or(rest)),
        }
    }

    pub fn server(self) -> &'a str {
        let (Self::Server(server) | Self::ToolServer(server) | Self::Offering(server)) = self;
        server
    }

    /// The server without its port.
    pub fn name(self) -> &'a str {
        let server = self.server();
        server.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(server, |(name, _)| name)
    }
}

/// Puts a request into words. A call of a tool is named as rules name it, after each `~` and two hex digits
/// in its path is turned back into a byte.
pub(crate) fn describe_request(method: &str, url: &str) -> String {
    let offering = || {
        let mut path = url.split_once("://")?.1.strip_prefix(TOOLS)?.splitn(3, '/');
        let (server, kind, name) = (path.next()?, path.next()?.strip_suffix('s')?, path.next()?);
        let mut pieces = name.split('~');
        let mut bytes = Vec::from(pieces.next()?);
        for piece in pieces {
            bytes.extend(hex::decode(piece.get(..2)?).ok()?.into_iter().chain(piece.bytes().skip(2)));
        }
        Some(format!("the {kind} {server}.{}", String::from_utf8_lossy(&bytes)))
    };
    offering().unwrap_or_else(|| format!("{method} {url}"))
}
