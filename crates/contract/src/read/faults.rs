//! `faults`.

use super::scope::Scope;
use super::values;
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, units};
use crate::types::{Destination, Fault, Harm, Rule};

pub(super) fn faults(contract: &Fields<'_>, scope: &Scope<'_>) -> Parsed<Vec<Fault>> {
    let read = |(index, node): (usize, &Node)| {
        let fields = node.fields("a fault", keys::FAULT)?;
        scope.staging.admits(&fields)?.then(|| fault(&fields, index, scope)).transpose()
    };
    contract.list("faults", Ok)?.into_iter().enumerate().map(read).filter_map(Result::transpose).collect()
}

fn fault(fields: &Fields<'_>, index: usize, scope: &Scope<'_>) -> Parsed<Fault> {
    let to = fields.required("to", "wiki")?;
    let rule = to.parsed(|to| scope.implied(to, &format!("faults[{index}]")))?;
    let rule = Rule {
        from: scope.sources_or_agent(fields.get("from"))?,
        methods: fields.optional("methods", |node| values::methods(node, true))?,
        ..rule
    };
    let harm = match ["latency", "status", "rate", "dns"].map(|key| fields.get(key)) {
        [Some(node), None, None, None] => Harm::Latency(node.parsed(units::duration)?),
        [None, Some(node), None, None] => match u16::try_from(node.count()?) {
            Ok(status @ 400..=599) => {
                Harm::Status(status, fields.optional("body", Node::json)?.unwrap_or_default())
            }
            _ => return Err(node.problem("a fault's status is from 400 to 599")),
        },
        [None, None, Some(node), None] => {
            node.parsed(units::rate).map(|(count, span)| Harm::Rate(count, span))?
        }
        [None, None, None, Some(node)] => {
            Harm::Dns { is_missing: node.choice("fault", &[("missing", true), ("fail", false)])? }
        }
        _ => {
            return Err(fields
                .node
                .problem("a fault needs exactly one of `latency`, `status`, `rate` and `dns`"));
        }
    };
    let carrying = fields.optional("carrying", Node::statement)?;
    let is_by_name = !matches!(rule.to, Destination::Block(_));
    match harm {
        Harm::Dns { .. }
            if !is_by_name || !rule.path.is_any() || rule.methods.is_some() || carrying.is_some() =>
        {
            return Err(to
                .problem("a look-up has only a name")
                .help("remove the path, `methods` and `carrying`"));
        }
        Harm::Dns { .. } => {}
        _ if scope.selects_no_request(&rule.to, &rule.endpoints) => {
            return Err(to.problem("this fault is for HTTP requests, and selects none"));
        }
        _ => {}
    }
    if let Some(body) = fields.get("body").filter(|_| !matches!(harm, Harm::Status(..))) {
        return Err(body.problem("`body` goes only with `status`"));
    }
    Ok(Fault {
        rule,
        carrying,
        harm,
        chance: fields.optional("chance", chance)?.unwrap_or(1.0),
        after: fields.optional("after", Node::count)?.unwrap_or(0),
        times: fields.optional("times", Node::count)?.unwrap_or(u64::MAX),
    })
}

fn chance(node: &Node) -> Parsed<f64> {
    let text = node.text()?.trim();
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    let share = share.ok().filter(|share| *share > 0.0 && *share <= 1.0);
    share.ok_or_else(|| {
        node.problem(format!("`{text}` is not a chance")).help("write it like `0.25` or `25%`")
    })
}
