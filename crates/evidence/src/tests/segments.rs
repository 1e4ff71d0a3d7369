//! A guard's evidence, cut into segments.

use std::fs;

use serde_json::json;

use super::{CONTRACT, Run, event};
use crate::account::Outcome;
use crate::{Bundle, Segment, Verdict};

fn segment(number: u64) -> Segment {
    Segment { number, follows: None, rules: "sha256:0".to_owned(), observes: false }
}

fn guard() -> Run {
    let run = Run::start();
    run.log.begin_segments(segment(1)).unwrap();
    run
}

fn cut(run: &Run, next: u64) {
    run.log.cut(&run.key, segment(next), CONTRACT).unwrap();
}

fn sealed(run: &Run, number: u64) -> Bundle {
    Bundle::at(Segment::folder(run.log.folder(), number))
}

#[test]
fn each_call_has_its_true_outcome_and_its_bodies_wherever_the_cuts_fall() {
    for seed in 0..20 {
        let (run, mut chance) = (guard(), fastrand::Rng::with_seed(seed));
        let (mut open, mut begun, mut number) = (Vec::new(), 0, 1);
        let mut maybe_cut = |chance: &mut fastrand::Rng| {
            if chance.u8(..8) == 0 {
                number += 1;
                cut(&run, number);
            }
        };
        while begun < 8 || !open.is_empty() {
            maybe_cut(&mut chance);
            if begun < 8 && (open.is_empty() || chance.bool()) {
                begun += 1;
                let url = format!("https://bank.test/{begun}");
                let request =
                    json!({ "kind": "http.request", "method": "POST", "url": url, "decision": "allow" });
                open.push((run.log.append(event(request)).unwrap(), begun));
                continue;
            }
            let (id, own) = open.swap_remove(chance.usize(..open.len()));
            let body = run.log.keep(format!("answer {own}").as_bytes());
            maybe_cut(&mut chance);
            let says = if own % 2 == 0 { "succeeded" } else { "failed" };
            let reading = json!({ "says": says });
            let status = if own % 2 == 0 { 200 } else { 400 };
            run.log.append(event(json!({ "kind": "http.response", "request": id, "status": status, "body": body, "reading": reading })));
            assert!(run.log.make_durable(id, None));
        }
        run.end();

        let mut ended = Vec::new();
        for bundle in (1..number).map(|earlier| sealed(&run, earlier)).chain([run.bundle()]) {
            bundle.verify(&run.trusted()).unwrap();
            assert_eq!(bundle.summary(&run.trusted()).0.verdict, Verdict::Pass, "{seed}");
            for event in bundle.events().unwrap() {
                if let crate::Event::HttpResponse { request, body, .. } = event.unwrap() {
                    let action = bundle.account().unwrap().action(request).unwrap().clone();
                    let own: u32 = action.request.rsplit('/').next().unwrap().parse().unwrap();
                    assert_eq!(bundle.read(&body).unwrap(), format!("answer {own}").as_bytes());
                    assert_eq!(action.outcome == Outcome::Succeeded, own.is_multiple_of(2), "{seed}");
                    ended.push(own);
                }
            }
        }
        ended.sort_unstable();
        assert_eq!(ended, Vec::from_iter(1..=8), "{seed}");
    }
}

#[test]
fn only_the_oldest_segments_can_go_unnoticed() {
    let [run, other] = [guard(), guard()];
    for number in 2..=4 {
        cut(&run, number);
        other.log.cut(&run.key, segment(number), CONTRACT).unwrap();
    }
    run.end();
    let oldest =
        || run.bundle().verify_earlier_segments(run.bundle().segment().unwrap().unwrap(), &run.trusted());
    assert_eq!(oldest(), Ok(1));
    fs::remove_dir_all(sealed(&run, 2).folder()).unwrap();
    assert_eq!(oldest().unwrap_err(), "segment 2 is missing");
    fs::remove_dir_all(sealed(&run, 1).folder()).unwrap();
    assert_eq!(oldest(), Ok(3));
    fs::rename(sealed(&other, 2).folder(), sealed(&run, 2).folder()).unwrap();
    assert_eq!(oldest().unwrap_err(), "segment 2 is not the one that the next follows");
}
