//! The built-in list of prices, which a contract's own come before.

use std::sync::LazyLock;

use crate::syntax::yaml;
use crate::types::{Price, Prices, Serving, Tokens};

/// The files are compiled in, and a test shows that they load.
static LIST: LazyLock<Prices> = LazyLock::new(|| load(include_str!("prices.yaml")));
/// It is long, and so is read only for a name that the other lacks.
static AT_CLOUDS: LazyLock<Prices> = LazyLock::new(|| load(include_str!("cloud_prices.yaml")));

/// What a Bedrock model's name starts with, if its calls stay in one part of the world.
const GEOGRAPHIES: [&str; 7] = ["apac.", "au.", "ca.", "eu.", "jp.", "us-gov.", "us."];

fn load(text: &str) -> Prices {
    yaml::parse(text).and_then(|root| Prices::read(&root)).unwrap_or_default()
}

fn undated(model: &str) -> Option<&str> {
    ["-00000000", "-0000-00-00"].iter().find_map(|shape| {
        let (name, end) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        let fits = |(byte, wanted): (u8, u8)| byte == wanted || (byte.is_ascii_digit() && wanted == b'0');
        end.bytes().zip(shape.bytes()).all(fits).then_some(name)
    })
}

/// The names under which a model may be listed, the most exact first.
fn names_of(model: &str) -> Vec<String> {
    let named =
        model.strip_prefix("arn:").and_then(|arn| arn.rsplit_once('/')).map_or(model, |(_, name)| name);
    // Vertex writes a version after `@`, and Bedrock after `-v`. OpenRouter writes a way to route after `:`.
    let plain = named.split(['@', ':']).next().unwrap_or(named);
    let versioned = plain.rsplit_once("-v").filter(|(_, number)| number.parse::<u8>().is_ok());
    let stem =
        versioned.filter(|_| named.contains('.') && !named.contains('/')).map_or(plain, |(stem, _)| stem);
    let stem = undated(stem).unwrap_or(stem);
    let anywhere = GEOGRAPHIES.iter().find_map(|start| stem.strip_prefix(start)).unwrap_or(stem);
    let regional = format!("regional.{anywhere}");
    [model, stem, &regional, anywhere.trim_start_matches("global.")].map(str::to_owned).into()
}

impl Prices {
    /// The most that these tokens cost with any model in the list.
    pub fn dearest(tokens: Tokens, serving: Serving) -> f64 {
        LIST.0.values().map(|price| price.of(tokens, serving)).fold(0.0, f64::max)
    }

    /// The price of a model. A name also prices its dated versions, such as `name-20250929` and
    /// `name-2025-09-29`.
    pub fn find(&self, model: &str) -> Option<Price> {
        let names = names_of(model);
        let within = |prices: &Self| names.iter().find_map(|name| prices.0.get(name).copied());
        match (within(self), within(&LIST).or_else(|| within(&AT_CLOUDS))) {
            (Some(own), Some(listed)) => Some(own.with_extras_of(listed)),
            (own, listed) => own.or(listed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::Parsed;
    use crate::types::Tier;
    use crate::types::prices::{DEAREST_SEARCH, DEAREST_TIER, Extras};

    #[test]
    fn the_list_loads_and_prices_dated_names_but_no_other() {
        let million = Tokens { output: 1_000_000, ..Tokens::default() };
        let cost = |name| Prices::default().find(name).map(|price| price.of(million, Serving::default()));
        assert_eq!([cost("claude-haiku-4-5-20251001"), cost("gpt-5-2025-08-07")], [Some(5.0), Some(10.0)]);
        assert_eq!([cost("gpt-5-unheard-of"), cost("claude-opus-5-9"), cost("")], [None; 3]);
    }

    #[test]
    fn a_model_at_a_cloud_has_that_clouds_price() {
        let million = Tokens { output: 1_000_000, ..Tokens::default() };
        for (name, cost) in [
            ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", Some(15.0)),
            ("eu.anthropic.claude-sonnet-4-5-20250929-v1:0", Some(16.5)),
            ("arn:aws:bedrock:us-east-1:7:inference-profile/us.amazon.nova-pro-v1:0", Some(3.2)),
            ("arn:aws:bedrock:us-east-1:7:application-inference-profile/a1b2", None),
            ("claude-sonnet-4-5@20250929", Some(15.0)),
            ("anthropic/claude-sonnet-4.5:nitro", Some(15.0)),
            ("ft:gpt-5:shop::a1", None),
        ] {
            let price = Prices::default().find(name);
            assert_eq!(price.map(|price| price.of(million, Serving::default())), cost, "{name}");
        }
    }

    fn own(text: &str, name: &str) -> Parsed<Price> {
        Ok(Prices::read(&yaml::parse(text)?)?.find(name).unwrap())
    }

    #[test]
    fn a_contracts_price_keeps_the_surcharges_that_it_does_not_name() {
        let million = Tokens { input: 1_000_000, ..Tokens::default() };
        let fast = Serving { tier: Tier::Fast, is_regional: false };
        let cost = |text, name| own(text, name).unwrap().of(million, fast);
        assert_eq!(cost("gpt-5.5: {input: 1, output: 1}", "gpt-5.5"), 2.0 * 2.5);
        assert_eq!(cost("m: {input: 1, output: 1}", "m"), DEAREST_TIER);
        let stated = "gpt-5.5: {input: 1, output: 1, fast: 1, long_context: {over: 9, input: 3, output: 1}}";
        assert_eq!(cost(stated, "gpt-5.5"), 3.0);
        assert!(own("m: {input: 1, output: 1, fast: 0.5}", "m").is_err());
    }

    #[test]
    fn sound_and_pictures_have_their_own_prices() {
        let price = own("m: {input: 1, output: 2, audio_input: 10, media_output: 100}", "m").unwrap();
        let (all, half) = (2_000_000, 1_000_000);
        let tokens =
            Tokens { input: all, audio_input: half, output: all, media_output: half, ..Tokens::default() };
        assert_eq!(price.of(tokens, Serving::default()), 113.0);
    }

    #[test]
    fn what_stands_in_for_an_unknown_price_is_no_less_than_any_in_the_list() {
        for Extras { search, fast, ultrafast, .. } in LIST.0.values().map(|price| price.extras) {
            assert!(search <= Some(DEAREST_SEARCH) && fast <= Some(DEAREST_TIER));
            assert!(ultrafast <= Some(DEAREST_TIER));
        }
    }
}
