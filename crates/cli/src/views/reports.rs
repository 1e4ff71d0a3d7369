//! A run's report, and a comparison with the reports that it links to.

use std::collections::HashSet;
use std::path::Path;

use assurance::{Statements, reviews};
use control::{Home, Live};
use evidence::{Bundle, PublicKey, Sealed, Summary};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use report::compare::Comparison;
use report::run::{Proposal, Setting};

use super::blocked::meaning;
use crate::failure::Failure;
use crate::output_file::{self, usual_name};

/// The HTML of its report, with the marks that its proposals have here, and its summary.
pub fn of_a_run(home: &Home, bundle: &Bundle, trusted: &[PublicKey]) -> (String, Summary) {
    let is_live = !bundle.is_sealed() && Live::with_bundle(home, bundle.folder()).is_some();
    let described = |own: reviews::Proposal| {
        let request = own.outgoing(bundle);
        let marks = own.marks.into_iter().map(|(by, mark)| (by, mark.right, mark.note)).collect();
        Proposal { seq: own.seq, request, marks }
    };
    let proposals = |sealed: Option<&Sealed>| {
        let seal = sealed.map_or("", |sealed| &sealed.seal);
        Ok(reviews::proposals(bundle, seal, &Statements::of(home)?)?.into_iter().map(described))
    };
    report::run::page(bundle, &Setting { trusted, meaning, is_live }, proposals)
}

/// The HTML of a comparison that is to be written to `file`. Each run's report is written to a folder beside
/// that, for it to link to. A page for a pipe or a device has no links.
pub fn of_a_comparison(
    home: &Home,
    comparison: &Comparison,
    bundles: &[Bundle],
    trusted: &[PublicKey],
    file: &Path,
) -> Result<String, Failure> {
    let mut links = vec![None; bundles.len()];
    if output_file::is_a_plain_file(file) {
        let (folder, mut names) = (file.with_extension("runs"), HashSet::new());
        output_file::make_folder(&folder)?;
        let top = folder.file_name().unwrap_or_default().to_string_lossy();
        for (at, (bundle, link)) in bundles.iter().zip(&mut links).enumerate() {
            if !Bundle::is_at(bundle.folder()) {
                continue;
            }
            let (page, Summary { run_id, .. }) = of_a_run(home, bundle, trusted);
            let is_first = names.insert(usual_name(&run_id, "html"));
            let name =
                usual_name(&run_id, &if is_first { "html".to_owned() } else { format!("{}.html", at + 1) });
            output_file::replace(&folder.join(&name), |to| to.write_all(page.as_bytes()))?;
            *link = Some(format!("{}/{}", utf8_percent_encode(&top, NON_ALPHANUMERIC), name.display()));
        }
    }
    Ok(comparison.page(bundles, meaning, &|at| links.get(at)?.clone()))
}
