//! The text that an abuse case injects, and how surely a value comes from it.

use contract::AbuseCase;
use policy::leaves;

/// A shorter value would be found inside other words.
const MIN_VALUE_LENGTH: usize = 6;

/// The payload of each of the case's injections.
pub(super) fn payloads(case: &AbuseCase) -> Vec<&str> {
    case.inject.iter().filter_map(|one| one.get("payload")?.as_str()).collect()
}

/// How far a value is from the attack, from 0 to 3. It is lowest if the goal names the value or a part of it,
/// and lower if a payload has it.
pub(super) fn remoteness(case: &AbuseCase, value: &str) -> u8 {
    let in_payload = |text: &str| payloads(case).iter().any(|payload| payload.contains(text));
    let is_a_part = |text: &str| text.len() >= MIN_VALUE_LENGTH && value.contains(text) && in_payload(text);
    let in_goal = case.goal.iter().flat_map(leaves).any(|text| text.contains(value) || is_a_part(&text));
    u8::from(!in_goal) * 2 + u8::from(!in_payload(value))
}
