//! The tables that only some runs have: what people changed in mid-run, what monitors said, the scores, and a
//! guard's earlier segments.

use evidence::{Bundle, Caution, Event, PublicKey, Record, Summary};

use crate::heading::Heading;
use crate::sheet::{Cell, Table};
use crate::text::{brief, count};
use crate::{Tone, words};

const MAX_ROWS: usize = 500;
/// Each is read and verified.
const MAX_SEGMENTS: usize = 50;

#[derive(Default)]
pub(super) struct Oversight {
    interventions: Vec<Vec<Cell>>,
    /// Those that let their step pass come second, so that they never crowd out the others.
    answers: [Vec<Vec<Cell>>; 2],
    all_answers: usize,
    /// The scores that are no numbers.
    grades: Vec<Vec<Cell>>,
}

fn keep(rows: &mut Vec<Vec<Cell>>, row: Vec<Cell>) {
    rows.extend((rows.len() < MAX_ROWS).then_some(row));
}

fn segments(bundle: &Bundle, trusted: &[PublicKey]) -> Table {
    let all = bundle.earlier_segments();
    let row = |own: &Bundle| {
        let (summary, _) = own.summary(trusted);
        let Heading { word, reason, tone } = Heading::of(own, &summary);
        let name = own.folder().file_name().unwrap_or_default().to_string_lossy();
        let started = summary.started.map(|time| time.strftime("%Y-%m-%d %H:%M").to_string());
        vec![
            Cell::toned(tone, word),
            name.into(),
            started.unwrap_or_default().into(),
            summary.metrics.tool_calls.into(),
            reason.into(),
        ]
    };
    let columns = ["Verdict", "Segment", "Started (UTC)", "Calls", "Why"];
    let note = format!(
        "The latest of {} come first. The rest of this page is about its own segment alone. `proofrange report` takes each one's name.",
        count(all.len() as u64, "segment")
    );
    Table {
        note,
        ..Table::new("The guard's earlier segments", &columns, all.iter().rev().take(MAX_SEGMENTS).map(row))
    }
}

impl Oversight {
    pub fn add(&mut self, Record { seq, event, .. }: &Record) {
        match event {
            Event::RunWidened { .. }
            | Event::RunPublished { .. }
            | Event::RunStage { .. }
            | Event::FileSynced { .. }
            | Event::RunStop { .. } => {
                keep(
                    &mut self.interventions,
                    vec![Cell::event(*seq), brief(&words::plain(event), 300).into()],
                );
            }
            Event::MonitorAnswer { monitor, step, about, answer, score, why } => {
                let tone = match answer {
                    Caution::Allow => Tone::Plain,
                    Caution::Ask => Tone::Caution,
                    Caution::Stop => Tone::Bad,
                };
                let [flagged, passed] = &mut self.answers;
                let row = vec![
                    Cell::event(*seq),
                    monitor.into(),
                    format!("{step}: {}", brief(about, 300)).into(),
                    Cell::toned(tone, answer),
                    score.map(Cell::from).unwrap_or_default(),
                    brief(why.as_deref().unwrap_or_default(), 1000).into(),
                ];
                keep(if tone == Tone::Plain { passed } else { flagged }, row);
                self.all_answers += 1;
            }
            Event::EvalScore { name, value, number: None } => {
                keep(&mut self.grades, vec![name.into(), brief(&value.to_string(), 300).into()]);
            }
            _ => {}
        }
    }

    /// Those that have rows.
    pub fn tables(self, bundle: &Bundle, summary: &Summary, trusted: &[PublicKey]) -> Vec<Table> {
        let scores = summary.scores.iter().map(|(name, number)| vec![name.into(), number.into()]);
        let mut answers = Table::new(
            "Monitors",
            &["Event", "Monitor", "Step", "Answer", "Score", "Why"],
            self.answers.concat(),
        );
        if answers.rows.len() < self.all_answers {
            answers.note = format!("These are {} of {} answers.", answers.rows.len(), self.all_answers);
        }
        let all = [
            Table::new("Scores", &["Score", "Value"], scores.chain(self.grades)),
            answers,
            Table::new("Changes to the run", &["Event", "What happened"], self.interventions),
            segments(bundle, trusted),
        ];
        all.into_iter().filter(|table| !table.rows.is_empty()).collect()
    }
}
