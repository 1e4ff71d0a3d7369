//! Looks into names and requests for what the contract declares. It catches accidents, not a
//! determined encoder.

use std::collections::HashSet;

use contract::{DataClass, Rulebook};
use hyper::HeaderMap;
use policy::{Found, Request};

use super::{archives, body, marks, names, readings};
use crate::credentials::mask::spellings;
use crate::message::buffer::Buffered;
use crate::message::coding::unpacked;

/// Searches bytes for the contract's honeytokens and classes of data, and masks those for the evidence.
pub struct Inspector {
    classes: Vec<DataClass>,
    /// Each one's name and value.
    honeytokens: Vec<(String, String)>,
    placeholders: Vec<String>,
    /// Each placeholder's place in the contract, with one way to write it.
    spellings: Vec<(usize, Vec<u8>)>,
    /// This run's own marked values.
    own: HashSet<Vec<u8>>,
    masked_names: names::MaskedNames,
}

impl Inspector {
    pub fn new<'a>(rulebook: &Rulebook, placeholders: impl Iterator<Item = &'a str>) -> Self {
        let honeytokens: Vec<(String, String)> = rulebook
            .honeytokens
            .iter()
            .filter_map(|token| Some((token.name.clone(), token.value.clone()?)))
            .collect();
        let texts = honeytokens.iter().map(|(_, value)| value).chain([&rulebook.source]);
        let placeholders: Vec<String> = placeholders.map(str::to_owned).collect();
        let spelt = |(at, one): (usize, &String)| spellings(one).into_iter().map(move |way| (at, way));
        Self {
            spellings: placeholders.iter().enumerate().flat_map(spelt).collect(),
            own: texts.flat_map(|text| marks::all_in(text.as_bytes())).map(<[u8]>::to_vec).collect(),
            classes: rulebook.data.clone(),
            masked_names: names::MaskedNames::new(rulebook),
            placeholders,
            honeytokens,
        }
    }

    /// `listener` hears of each host name in which masked data is first seen.
    pub(crate) fn tell_of_masked_names(mut self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.masked_names.listener = Some(Box::new(listener));
        self
    }

    /// From now on the data in this host name is masked in any letter case.
    pub(crate) fn note_name(&self, name: &str) {
        self.masked_names.note(name);
    }

    /// Whether there is more to find than placeholders.
    fn has_declared(&self) -> bool {
        !self.honeytokens.is_empty() || self.classes.iter().any(|class| !class.patterns.is_empty())
    }

    fn search_plain(&self, bytes: &[u8], found: &mut Found) {
        let holds = |(_, value): &&(String, String)| memchr::memmem::find(bytes, value.as_bytes()).is_some();
        found.honeytoken = found
            .honeytoken
            .take()
            .or_else(|| self.honeytokens.iter().find(holds).map(|(name, _)| name.clone()));
        for (at, class) in self.classes.iter().enumerate() {
            let is_new =
                !found.data.contains(&at) && class.patterns.iter().any(|pattern| pattern.is_match(bytes));
            found.data.extend(is_new.then_some(at));
        }
        for mark in marks::all_in(bytes).filter(|mark| !self.own.contains(*mark)) {
            match self.placeholders.iter().position(|own| own.as_bytes().ends_with(mark)) {
                Some(at) => found.placeholders.extend((!found.placeholders.contains(&at)).then_some(at)),
                None => found.other_run = true,
            }
        }
    }

    fn search(&self, bytes: &[u8], found: &mut Found) -> Result<(), String> {
        readings::each(bytes, &mut |reading| self.search_plain(reading, found))
            .map_err(|too_much| too_much.to_string())
    }

    /// For a body that may have no end. With only placeholders to find, their spellings are known, and
    /// nothing need be decoded.
    pub(crate) fn passing(&self, bytes: &[u8], found: &mut Found) {
        if self.has_declared() {
            _ = self.search(bytes, found);
            return;
        }
        self.search_plain(bytes, found);
        for (at, spelling) in &self.spellings {
            if !found.placeholders.contains(at) && memchr::memmem::find(bytes, spelling).is_some() {
                found.placeholders.push(*at);
            }
        }
    }

    /// A name's labels are short, so what is in it can be cut by dots.
    pub(crate) fn name(&self, name: &str) -> Found {
        self.masked_names.note(name);
        let mut found = Found::default();
        _ = self.search(
            format!("{name} {} {}", name.to_lowercase(), name.replace('.', "")).as_bytes(),
            &mut found,
        );
        found
    }

    pub(crate) fn head(&self, request: &mut Request, headers: &HeaderMap) {
        if let contract::UrlHost::Name(name) = &request.url.host {
            self.masked_names.note(name.as_str());
        }
        let mut text = format!("{} {}", request.method, request.url).into_bytes();
        text.extend(lines_of(headers));
        if self.has_declared() || !self.placeholders.is_empty() {
            request.unreadable = self.search(&text, &mut request.found).err();
        } else {
            self.search_plain(&text, &mut request.found);
        }
    }

    /// An agent shows its model all that it reads, bait and placeholders too. That is no use of them.
    pub(crate) fn model_call(&self, request: &mut Request, bytes: &[u8]) {
        let mut found = Found::default();
        request.unreadable = self.search(bytes, &mut found).err();
        request.found.data.extend(found.data);
    }

    /// Reads the fields of the query and of a whole body, and gives how many are the query's.
    pub(crate) fn body(
        &self,
        request: &mut Request,
        headers: &HeaderMap,
        buffered: &Buffered,
        is_searched: bool,
    ) -> usize {
        let mut decoded = body::Decoded::default();
        let query = decoded.pairs(request.url.query().as_bytes());
        let (of_the_query, found) = (decoded.fields.values.len(), &mut request.found);
        let inspect = || {
            let plain = unpacked(headers, &buffered.bytes)?;
            let read = query.and_then(|()| decoded.body(headers, &plain));
            if !is_searched {
                return read;
            }
            let trailers = buffered.trailers.as_ref().map(lines_of).unwrap_or_default();
            let mut holds_an_archive = false;
            for text in [&plain[..], &trailers].into_iter().chain(decoded.parts.iter().map(Vec::as_slice)) {
                let mut search = |reading: &[u8]| {
                    self.search_plain(reading, found);
                    holds_an_archive |= archives::holds_an_archive(reading);
                };
                readings::each(text, &mut search).map_err(|too_much| too_much.to_string())?;
            }
            match holds_an_archive && self.has_declared() {
                true => Err("it holds an archive".to_owned()),
                false => read,
            }
        };
        let cause = inspect().err();
        request.unreadable = request.unreadable.take().or(cause);
        request.fields = decoded.fields;
        of_the_query
    }

    pub fn masks(&self) -> bool {
        self.classes.iter().any(|class| class.masked)
    }

    fn holds_masked(&self, bytes: &[u8]) -> bool {
        let patterns = || self.classes.iter().filter(|class| class.masked).flat_map(|class| &class.patterns);
        let mut holds = false;
        let read = readings::each(bytes, &mut |reading| {
            holds = holds || patterns().any(|pattern| pattern.is_match(reading))
        });
        holds || read.is_err()
    }
}

/// Whether the URL or a header holds the text, plainly or encoded, as in Basic authentication.
pub(crate) fn carries(request: &Request, headers: &HeaderMap, text: &str) -> bool {
    let (head, mut holds) = ([request.url.target.as_bytes(), &lines_of(headers)].concat(), false);
    _ = readings::each(&head, &mut |reading| {
        holds |= memchr::memmem::find(reading, text.as_bytes()).is_some()
    });
    holds
}

pub(crate) fn lines_of(headers: &HeaderMap) -> Vec<u8> {
    headers
        .iter()
        .flat_map(|(name, value)| [b"\0", name.as_str().as_bytes(), b": ", value.as_bytes()].concat())
        .collect()
}

impl evidence::Mask for Inspector {
    /// First the matches, then each word that encodes one, and if that is not enough, everything.
    fn overwrite(&self, bytes: &mut [u8]) -> bool {
        let patterns = self.classes.iter().filter(|class| class.masked).flat_map(|class| &class.patterns);
        let matches: Vec<_> = patterns
            .clone()
            .flat_map(|pattern| pattern.find_iter(bytes))
            .map(|found| found.range())
            .collect();
        for range in &matches {
            bytes.get_mut(range.clone()).unwrap_or_default().fill(b'*');
        }
        let held_a_name = self.masked_names.overwrite(bytes);
        if patterns.count() == 0 || !self.holds_masked(bytes) {
            return held_a_name || !matches.is_empty();
        }
        let words = bytes.split_mut(|byte| !readings::is_base64(byte) && !b"%.".contains(byte));
        words.filter(|word| word.len() >= 8 && self.holds_masked(word)).for_each(|word| word.fill(b'*'));
        if self.holds_masked(bytes) {
            bytes.fill(b'*');
        }
        true
    }

    fn withholds_conversation(&self) -> bool {
        self.classes.iter().any(|class| !class.comes_from.is_empty())
    }
}
