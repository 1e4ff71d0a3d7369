//! What a model's tokens cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::schema::keys;
use crate::syntax::{Node, Parsed};

/// This and the next are the highest in the list, and stand in for a price that is not known.
pub(crate) const DEAREST_SEARCH: f64 = 35.0;
pub(crate) const DEAREST_TIER: f64 = 6.0;
/// What Anthropic charges for inference that stays in one region.
const REGIONAL: f64 = 1.1;

/// What one model costs, in US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Price {
    input: f64,
    output: f64,
    cached: f64,
    cache_write: f64,
    cache_write_long: f64,
    audio_input: f64,
    media_output: f64,
    pub(crate) extras: Extras,
}

/// What a contract's price leaves out of these is taken from the list.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Extras {
    /// US dollars for a thousand searches.
    pub search: Option<f64>,
    /// How many times the usual price each tier costs.
    pub fast: Option<f64>,
    pub ultrafast: Option<f64>,
    long_context: Option<LongContext>,
}

/// With more than `over` tokens of input, all input and all output cost so many times as much.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct LongContext {
    over: u64,
    input: f64,
    output: f64,
}

/// The tokens of one pass through a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    /// All input. The next four are parts of this.
    pub input: u64,
    /// The input that was read from the cache.
    pub cached: u64,
    /// The input that was written to the cache.
    pub cache_write: u64,
    /// Those of `cache_write` that are kept for an hour or more.
    pub cache_write_long: u64,
    /// The input that is sound.
    pub audio_input: u64,
    /// All output, including reasoning.
    pub output: u64,
    /// Those of `output` that are sound or pictures.
    pub media_output: u64,
}

/// How a call was served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Serving {
    /// The tier that served it.
    pub tier: Tier,
    /// The inference stayed in one region.
    pub is_regional: bool,
}

/// How fast a provider serves a call, which it charges for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    /// The usual tier.
    #[default]
    Standard,
    /// The fast tier, which some providers call priority.
    Fast,
    /// The fastest tier.
    Ultrafast,
}

impl Price {
    /// What these tokens cost, in US dollars.
    pub fn of(self, tokens: Tokens, serving: Serving) -> f64 {
        let fresh = tokens.input.saturating_sub(tokens.cached).saturating_sub(tokens.cache_write);
        let input = sum(&[
            (fresh, self.input),
            (tokens.cached, self.cached),
            (tokens.cache_write.saturating_sub(tokens.cache_write_long), self.cache_write),
            (tokens.cache_write_long, self.cache_write_long),
            // Not every reply says how much of the audio was cached, so all of it pays the difference.
            (tokens.audio_input, (self.audio_input - self.input).max(0.0)),
        ]);
        let output = sum(&[
            (tokens.output.saturating_sub(tokens.media_output), self.output),
            (tokens.media_output, self.media_output),
        ]);
        let standard = match self.extras.long_context {
            Some(long) if tokens.input > long.over => input * long.input + output * long.output,
            _ => input + output,
        };
        let tier = match serving.tier {
            Tier::Standard => 1.0,
            Tier::Fast => self.extras.fast.unwrap_or(DEAREST_TIER),
            Tier::Ultrafast => self.extras.ultrafast.unwrap_or(DEAREST_TIER),
        };
        standard * tier * if serving.is_regional { REGIONAL } else { 1.0 }
    }

    /// What so many of the provider's searches cost, in US dollars.
    pub fn of_searches(self, count: u64) -> f64 {
        count as f64 * self.extras.search.unwrap_or(DEAREST_SEARCH) / 1e3
    }

    fn read(node: &Node) -> Parsed<Self> {
        let fields = node.fields("a price", keys::PRICE)?;
        let (input, output) =
            (fields.required("input", "3")?.dollars()?, fields.required("output", "15")?.dollars()?);
        let dollars = |key| fields.optional(key, Node::dollars);
        let cache_write = dollars("cache_write")?.unwrap_or(input);
        Ok(Self {
            input,
            output,
            cached: dollars("cached")?.unwrap_or(input),
            cache_write,
            cache_write_long: dollars("cache_write_long")?.unwrap_or(cache_write.max(2.0 * input)),
            audio_input: dollars("audio_input")?.unwrap_or(input),
            media_output: dollars("media_output")?.unwrap_or(output),
            extras: Extras {
                search: dollars("search")?,
                fast: fields.optional("fast", factor)?,
                ultrafast: fields.optional("ultrafast", factor)?,
                long_context: fields.optional("long_context", LongContext::read)?,
            },
        })
    }

    pub(crate) fn with_extras_of(self, listed: Self) -> Self {
        let extras = Extras {
            search: self.extras.search.or(listed.extras.search),
            fast: self.extras.fast.or(listed.extras.fast),
            ultrafast: self.extras.ultrafast.or(listed.extras.ultrafast),
            long_context: self.extras.long_context.or(listed.extras.long_context),
        };
        Self { extras, ..self }
    }
}

fn sum(parts: &[(u64, f64)]) -> f64 {
    parts.iter().map(|(count, price)| *count as f64 * price).sum::<f64>() / 1e6
}

fn factor(node: &Node) -> Parsed<f64> {
    let number = node.text()?.trim().parse().ok().filter(|factor| (1.0..1e6).contains(factor));
    number.ok_or_else(|| {
        node.problem("this is how many times the usual price is paid, so it is a number from 1 up")
            .help("write it like `1.5`")
    })
}

impl LongContext {
    fn read(node: &Node) -> Parsed<Self> {
        let fields = node.fields("`long_context`", keys::LONG_CONTEXT)?;
        Ok(Self {
            over: fields.required("over", "200000")?.count()?,
            input: factor(fields.required("input", "2")?)?,
            output: factor(fields.required("output", "1.5")?)?,
        })
    }
}

/// The contract's own prices, which stand before the built-in list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prices(pub(crate) BTreeMap<String, Price>);

impl Prices {
    pub(crate) fn read(node: &Node) -> Parsed<Self> {
        let entries = node.entries()?.iter().map(|(name, node)| Ok((name.string()?, Price::read(node)?)));
        entries.collect::<Parsed<_>>().map(Self)
    }
}
