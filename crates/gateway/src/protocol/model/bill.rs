//! Works out a call's tokens and cost from what its reply states, and errs high where that is not all.

use contract::{Price, Prices, Serving, Tokens};

use super::asked::{Asked, End};
use super::usage::{StepKind, Usage};

/// A reply does not say which model made its pictures. These are the dearest's US dollars for a million tokens.
const PICTURES_IN: f64 = 10.0;
const PICTURES_OUT: f64 = 40.0;

pub(super) struct Bill {
    pub input: u64,
    pub cached: u64,
    pub output: u64,
    pub is_estimated: bool,
    /// `None` if the model has no price.
    pub cost: Option<f64>,
}

/// One pass through a model. A long context is judged for each by itself.
struct Pass<'a> {
    tokens: Tokens,
    kind: StepKind,
    model: Option<&'a str>,
}

impl Bill {
    /// `price` is that of the model that was asked for, and `price_of` finds any other's.
    pub fn of(
        asked: &Asked,
        usage: &Usage,
        end: End,
        price: Option<Price>,
        price_of: impl Fn(&str) -> Option<Price>,
    ) -> Self {
        let (own, is_estimated) = own_tokens(asked, usage, end);
        let passes = passes(own, usage, asked.may_cache_long);
        let pictures = usage.pictures.tokens(false);
        let serving = Serving {
            tier: usage.tier.unwrap_or(asked.serving.tier),
            is_regional: usage.is_regional.unwrap_or(asked.serving.is_regional),
        };
        // A deployment at Azure has any name, and its reply says which model it is.
        let listed = price.or_else(|| price_of(usage.model.as_deref()?)).map(|price| {
            let for_passes: f64 = passes.iter().map(|pass| pass.cost(price, &price_of, serving)).sum();
            let for_pictures =
                (pictures.input as f64 * PICTURES_IN + pictures.output as f64 * PICTURES_OUT) / 1e6;
            for_passes + for_pictures + price.of_searches(usage.searches().max(asked.always_searches.into()))
        });
        let cost = usage.stated_cost.into_iter().chain(listed).reduce(f64::max);
        let total = |part: fn(&Tokens) -> u64| {
            passes.iter().map(|pass| part(&pass.tokens)).fold(part(&pictures), u64::saturating_add)
        };
        Self {
            input: total(|tokens| tokens.input),
            cached: total(|tokens| tokens.cached),
            output: total(|tokens| tokens.output),
            is_estimated,
            cost,
        }
    }
}

/// The call's own counts, and whether they are an estimate.
fn own_tokens(asked: &Asked, usage: &Usage, end: End) -> (Tokens, bool) {
    let mut tokens = usage.counts.tokens(asked.may_cache_long);
    // A server that cannot count may say zero.
    let is_counted = tokens.input > 0 && (tokens.output > 0 || usage.written == 0);
    if is_counted && (usage.is_final || matches!(end, End::Finished(_)) && usage.may_be_final) {
        return (tokens, false);
    }
    if tokens.input == 0 || asked.may_grow {
        asked.raise_input(&mut tokens);
    }
    tokens.output = tokens.output.max(usage.written).saturating_add(asked.unseen_output(end));
    (tokens, true)
}

fn passes(own: Tokens, usage: &Usage, may_cache_long: bool) -> Vec<Pass<'_>> {
    let all = usage.steps.iter().map(|step| Pass {
        tokens: step.counts.tokens(may_cache_long),
        kind: step.kind,
        model: step.model.as_deref(),
    });
    let (mut parts, on_top): (Vec<Pass>, Vec<Pass>) =
        all.partition(|pass| matches!(pass.kind, StepKind::Message | StepKind::Fallback));
    let sum =
        |part: fn(&Tokens) -> u64| parts.iter().map(|pass| part(&pass.tokens)).fold(0, u64::saturating_add);
    if sum(|tokens| tokens.input) < own.input || sum(|tokens| tokens.output) < own.output {
        parts = vec![Pass { tokens: own, kind: StepKind::Message, model: None }];
    }
    parts.extend(on_top);
    parts
}

impl Pass<'_> {
    fn cost(&self, asked_for: Price, price_of: impl Fn(&str) -> Option<Price>, serving: Serving) -> f64 {
        let named = self.model.and_then(price_of).map(|price| price.of(self.tokens, serving));
        match self.kind {
            StepKind::Message | StepKind::Compaction => {
                asked_for.of(self.tokens, serving).max(named.unwrap_or(0.0))
            }
            StepKind::Fallback | StepKind::Other => {
                named.unwrap_or_else(|| Prices::dearest(self.tokens, serving))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use contract::Provider;
    use policy::Api;
    use serde_json::{Value, json};

    use super::super::Call;
    use super::super::asked::Stored;
    use super::*;

    const FINISHED: End = End::Finished(Duration::from_secs(3));
    const CUT: End = End::Cut(Duration::from_secs(3));

    fn bill(api: Api, body: Value, pieces: &[Value], end: End) -> Bill {
        let (bytes, findings) = (body.to_string().into(), Default::default());
        let (provider, model) = (Provider::OpenAi, None);
        let call = Call {
            provider,
            api,
            model,
            streams: true,
            hides_usage: false,
            has_aws_events: false,
            is_invoked: false,
            is_regional: false,
            body,
            bytes,
            findings,
        };
        let (mut stored, mut usage) = (Stored::default(), Usage::default());
        stored.add("earlier".to_owned(), 7_000);
        let asked = Asked::of(&call, &stored);
        for piece in pieces {
            usage.read(api, piece, asked.candidates);
        }
        let price_of = |name: &str| Prices::default().find(name);
        Bill::of(&asked, &usage, end, price_of("claude-sonnet-5"), price_of)
    }

    #[test]
    fn every_step_counts_once_whether_or_not_the_list_has_them_all() {
        let step = |kind, input| json!({ "type": kind, "input_tokens": input, "output_tokens": 2 });
        for steps in [vec![step("compaction", 900), step("message", 10)], vec![step("compaction", 900)]] {
            let usage = json!({ "usage": { "input_tokens": 10, "output_tokens": 2, "iterations": steps } });
            let bill = bill(Api::Messages, json!({}), &[usage], FINISHED);
            assert_eq!((bill.input, bill.output, bill.is_estimated), (910, 4, false));
        }
    }

    #[test]
    fn an_advisor_with_no_price_costs_as_much_as_the_dearest_model() {
        let advice = json!({ "type": "advisor_message", "model": "unheard-of", "output_tokens": 1_000_000 });
        let usage = json!({ "usage": { "input_tokens": 1, "iterations": [advice] } });
        assert!(bill(Api::Messages, json!({}), &[usage], FINISHED).cost >= Some(180.0));
    }

    #[test]
    fn a_cache_write_of_no_stated_length_is_as_long_as_the_request_allows() {
        let usage = json!({ "usage": { "cache_creation_input_tokens": 1_000_000 } });
        let cost = |ttl| {
            let request = json!({ "system": [{ "cache_control": { "ttl": ttl } }] });
            bill(Api::Messages, request, std::slice::from_ref(&usage), FINISHED).cost
        };
        assert_eq!([cost("5m"), cost("1h")], [Some(2.5), Some(4.0)]);
    }

    #[test]
    fn unseen_output_is_bounded_by_the_time_and_by_the_request() {
        let output = |request, end| bill(Api::Chat, request, &[], end).output;
        assert_eq!([FINISHED, CUT, End::Unheard].map(|end| output(json!({}), end)), [3_000, 5_000, 128_000]);
        assert_eq!(output(json!({ "max_tokens": 50, "n": 2 }), CUT), 100);
        assert_eq!(
            output(json!({ "generationConfig": { "maxOutputTokens": 50, "candidateCount": 3 } }), CUT),
            150
        );
        assert_eq!(bill(Api::Embeddings, json!({}), &[], End::Unheard).output, 0);
    }

    #[test]
    fn a_running_count_is_final_only_once_every_candidate_has_finished() {
        let usage = json!({ "promptTokenCount": 9, "candidatesTokenCount": 4 });
        let finish = json!({ "candidates": [{ "finishReason": "STOP" }], "usageMetadata": usage });
        let two = json!({ "generationConfig": { "candidateCount": 2 } });
        let is_estimated =
            |count| bill(Api::Generate, two.clone(), &vec![finish.clone(); count], CUT).is_estimated;
        assert_eq!([is_estimated(1), is_estimated(2)], [true, false]);
    }

    #[test]
    fn a_first_count_before_an_error_and_a_count_of_zero_are_no_counts() {
        let start = json!({ "type": "message_start", "message": { "usage": { "input_tokens": 9, "output_tokens": 1 } } });
        let broken = bill(Api::Messages, json!({}), &[start, json!({ "type": "error" })], FINISHED);
        assert_eq!((broken.input, broken.output, broken.is_estimated), (9, 3_001, true));
        let zero = json!({ "usage": { "prompt_tokens": 0, "completion_tokens": 0 } });
        assert!(bill(Api::Chat, json!({}), &[zero], FINISHED).is_estimated);
    }

    #[test]
    fn input_that_is_not_text_in_the_request_counts_as_the_most_that_it_can_be() {
        let input = |request| bill(Api::Responses, request, &[], CUT).input;
        let inline = |kind| json!({ "inlineData": { "mimeType": kind, "data": "A".repeat(500_000) } });
        assert!((50_000..50_100).contains(&input(inline("image/png"))));
        assert!((7_000..7_100).contains(&input(json!({ "previous_response_id": "earlier" }))));
        for unbounded in [
            inline("application/pdf"),
            json!({ "input": [{ "file_id": "f" }] }),
            json!({ "conversation": "c" }),
        ] {
            assert_eq!(input(unbounded), 1_050_000);
        }
    }
}
