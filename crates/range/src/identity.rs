//! A run's id, and the random values that its contract asks for.

use crate::refusal::Refusal;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A run's id, and the seed of its random values.
#[derive(Clone)]
pub struct Identity {
    id: String,
    seed: [u8; 32],
}

impl Identity {
    /// With no `id`, makes one that sorts by time: `20260102-030405-9f3a1c`.
    pub fn new(id: Option<&str>) -> Result<Self, Refusal> {
        let id = match id {
            Some(id) if is_valid(id) => id.to_owned(),
            Some(id) => {
                return Err(Refusal::new(format!("`{id}` cannot be a run's id"))
                    .help("use up to 64 letters, digits, `-`, `_` and `.`, starting with a letter or digit, and not `last`"));
            }
            None => format!(
                "{}-{}",
                jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
                hex::encode(random::<3>()?)
            ),
        };
        Ok(Self { id, seed: random()? })
    }

    pub fn id(&self) -> &str {
        &self.id
    }
}

fn is_valid(id: &str) -> bool {
    id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && id.len() <= 64
        && id != "last"
}

pub(crate) fn random<const N: usize>() -> std::io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)?;
    Ok(bytes)
}

impl contract::Fill for Identity {
    fn run_id(&mut self) -> String {
        self.id.clone()
    }

    fn random(&mut self, name: &str) -> String {
        gateway::marked_value(&[&self.seed, name.as_bytes()].concat())
    }
}
