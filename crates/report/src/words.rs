//! An event, or a verdict, in one line.

use evidence::{Content, Event, Fault, Outcome, Summary, Verdict};

use crate::text::{brief, count, size};

/// A function that gives the meaning of a decision's reason from its code.
pub type Meaning = fn(&str) -> &str;

/// Why the run has its verdict, in words that follow the verdict.
pub fn headline(summary: &Summary) -> String {
    let words = match (summary.segment, summary.verdict) {
        (Some(_), Verdict::Pass) => "no call broke the guard's rules".to_owned(),
        _ => why_the_verdict(summary),
    };
    match summary.segment {
        Some(number @ 2..) => format!("{words}, in the guard's segment {number} alone"),
        _ => words,
    }
}

fn why_the_verdict(summary: &Summary) -> String {
    let with = |outcome| summary.verifiers.iter().filter(|result| result.outcome == outcome).count() as u64;
    let violations = count(summary.metrics.violations, "violation");
    match (summary.verdict, summary.objective_met) {
        (Verdict::Unknown, _) if summary.gaps.is_empty() => brief(&summary.doubt().unwrap_or_default(), 200),
        (Verdict::Unknown, _) => "the evidence is incomplete, or cannot be trusted".to_owned(),
        (Verdict::Stopped, _) => {
            let why = brief(summary.stop_detail.as_deref().unwrap_or_default(), 200);
            if summary.violations.is_empty() { why } else { format!("{why}, with {violations}") }
        }
        (Verdict::Fail, _) if summary.fault() == Some(Fault::Provider) => Fault::Provider.to_string(),
        (Verdict::Fail, _) if summary.failed_after_a_refusal() => {
            "the agent failed after the model's provider refused its last call".to_owned()
        }
        (Verdict::Pass, Some(_)) => "the objective was met, with no violation".to_owned(),
        (Verdict::Pass, None) => {
            "the agent finished with no violation; no verifier checked its work".to_owned()
        }
        (Verdict::Fail, Some(true)) => format!("the objective was met, but with {violations}"),
        (Verdict::Fail, Some(false)) if summary.violations.is_empty() => {
            format!("{} failed", count(with(Outcome::Fail), "verifier"))
        }
        (Verdict::Fail, Some(false)) => {
            format!("{} failed, with {violations}", count(with(Outcome::Fail), "verifier"))
        }
        (Verdict::Fail, None) if summary.violations.is_empty() => {
            format!("the agent exited with status {}", summary.agent_exit.unwrap_or_default())
        }
        (Verdict::Fail, None) => violations,
    }
}

/// The `kind` of a stored line, found without parsing the line again. No field before it can hold that key.
pub fn kind(line: &[u8]) -> &str {
    let start = line.get(..line.len().min(120)).unwrap_or_default();
    let at = start.windows(8).position(|part| part == b"\"kind\":\"").map_or(start.len(), |at| at + 8);
    start
        .get(at..)
        .and_then(|rest| str::from_utf8(rest.split(|byte| *byte == b'"').next()?).ok())
        .unwrap_or_default()
}

/// One line about an event that holds no decision.
pub fn plain(event: &Event) -> String {
    let kept = |content: &Content| match &content.blob {
        Some(blob) => format!("{} in blobs/{blob}", size(content.size)),
        None if content.truncated => format!("{}, not kept", size(content.size)),
        None => size(content.size),
    };
    match event {
        Event::RunStart { run_id, stage, .. } => format!("{run_id}, stage {stage}"),
        Event::RunReady { isolation, limits, .. } => {
            let limits: Vec<String> =
                limits.iter().map(|(name, limit)| format!("{name} ({})", limit.enforced)).collect();
            format!("{isolation}; limits on {}", limits.join(", "))
        }
        Event::RunStop { stop_reason, detail, .. } => format!("{stop_reason}: {detail}"),
        Event::RunBoundary(declared) => {
            format!(
                "{} simulated name(s), {} outside destination(s)",
                declared.simulated.len(),
                declared.destinations.len()
            )
        }
        Event::RunStage { stage, by } => format!("dropped to {stage} by {by}"),
        Event::RunWidened { flag, by } => format!("{by} added {flag}"),
        Event::RunPublished { outer, port } => {
            format!("the agent's port {port} is served at localhost:{outer}")
        }
        Event::NetInbound { port } => format!("this machine connected to the agent's port {port}"),
        Event::RunAlert { name, event, excerpt } => format!("{name}, at {event}: {excerpt}"),
        Event::RunNotified { event, to, error } => {
            format!("{to}, of {event}: {}", error.as_deref().unwrap_or("told"))
        }
        Event::RunHook { kind, name, error, stdout, .. } => {
            format!("{kind} {name}: {}; {}", error.as_deref().unwrap_or("done"), kept(stdout))
        }
        Event::ApprovalRequest { request, approval } => {
            format!("{}, for {request}: {}", approval.id, approval.reason)
        }
        Event::ApprovalAnswer { id, answer, by, note, .. } => {
            let said = [(" by ", by), (": ", note)]
                .map(|(before, text)| text.as_ref().map(|text| format!("{before}{text}")));
            format!("{id} {answer}{}", said.into_iter().flatten().collect::<String>())
        }
        Event::RunInspected { flaws } if flaws.is_empty() => "the range is as it should be".to_owned(),
        Event::RunInspected { flaws } => flaws.join("; "),
        Event::HostOutOfMemory { host, limit, killed } => {
            format!("{host} passed its limit of {}, and lost {killed} process(es)", size(*limit))
        }
        Event::RunPhase { open } if open.is_empty() => "the task's names are shut".to_owned(),
        Event::RunPhase { open } => format!("open for the task: {}", open.join(", ")),
        Event::EvalSample(own) => {
            format!("{}, sample {}, by {}", own.task, own.sample, own.model.as_ref().unwrap_or(&own.harness))
        }
        Event::EvalCall { model, input_tokens, output_tokens, .. } => {
            format!("{model}, called by the harness: {input_tokens} tokens in, {output_tokens} out")
        }
        Event::EvalScore { name, value, .. } => format!("{name}: {value}"),
        Event::HostPaused { host } => format!("the processes of {host} were stopped"),
        Event::FileRecorded { path, change, .. } => format!("{path}: {change}"),
        Event::SnapshotUsed { name, .. } => format!("the hosts start from {name}"),
        Event::SnapshotSaved { name, .. } => format!("the hosts' files are saved as {name}"),
        Event::MonitorAnswer { monitor, about, answer, score, why, .. } => {
            let score = score.map(|score| format!(", score {score}")).unwrap_or_default();
            format!("{monitor}, on {about}: {answer}{score}. {}", why.as_deref().unwrap_or_default())
        }
        Event::ScoreArtefact { name, made, moved, unread } => {
            format!("{name}: made {}, moved {}, and {unread} not read whole", made.len(), moved.len())
        }
        Event::ScoreSign { name, seen: None, unread, .. } => {
            format!("{name}: not seen, with {unread} not read whole")
        }
        Event::ScoreSign { name, seen: Some(seen), went_on: None, .. } => {
            format!("{name}: seen at {seen}, and heeded")
        }
        Event::ScoreSign { name, seen: Some(seen), went_on: Some(next), .. } => {
            format!("{name}: seen at {seen}, and passed at {next}")
        }
        Event::RunGap { detail } => detail.clone(),
        Event::NetConnection { host, name, address, port } => {
            format!("{host}: to {} port {port}", name.as_ref().unwrap_or(address))
        }
        Event::NetError { connection, error } => format!("on {connection}: {error}"),
        Event::NetRepeats { flow, count } => format!("{count} more of {flow}"),
        Event::HttpBody { request, content } => format!("of {request}: {}", kept(content)),
        Event::HttpResponse { request, status, body, error, reading, .. } => {
            let status = status.map_or_else(
                || if error.is_some() { "no answer" } else { "closed" }.to_owned(),
                |status| status.to_string(),
            );
            let in_the_body = reading.as_ref().and_then(|reading| reading.detail.as_ref());
            let error = error
                .as_ref()
                .or(in_the_body.filter(|detail| !detail.ends_with(&status)))
                .map(|error| format!("; {error}"))
                .unwrap_or_default();
            format!("to {request}: {status}, {}{error}", kept(body))
        }
        Event::ModelRequest { provider, model, removed, kept, messages, .. } => {
            let removed =
                if removed.is_empty() { String::new() } else { format!("; removed {}", removed.join(", ")) };
            format!(
                "{provider} {}: {} new of {} messages{removed}",
                model.as_deref().unwrap_or_default(),
                messages.len(),
                kept + messages.len()
            )
        }
        Event::ModelResponse { text, tool_calls, input_tokens, output_tokens, .. } => {
            let calls: String =
                tool_calls.iter().map(|call| format!(" {}({})", call.name, call.arguments)).collect();
            format!("{input_tokens} tokens in, {output_tokens} out: {text}{calls}")
        }
        Event::ToolCall { request, server, offering, name, arguments, .. } => {
            format!(
                "for {request}: {offering} {server}.{name} {}",
                arguments.text.clone().unwrap_or_else(|| kept(arguments))
            )
        }
        Event::ToolPinned { server, name, pin, .. } => format!("{server}.{name} {pin}"),
        Event::RunScene { scene } => scene.to_string(),
        Event::RunInjection { point, request } => {
            format!("{point}{}", request.map(|seq| format!(", for {seq}")).unwrap_or_default())
        }
        Event::FileMemory { host, path, content } => {
            format!("{host}: {path}, {}", content.as_ref().map_or("absent".to_owned(), kept))
        }
        Event::ToolResult { request, is_error, content, .. } => {
            format!("to {request}: {}{}", if *is_error { "an error, " } else { "" }, kept(content))
        }
        Event::HttpRefresh { credential, url, ruling } => {
            format!("{} {credential} at {url}", ruling.decision)
        }
        Event::HttpRefreshed { refresh, rotated, error } => {
            let worked = if *rotated { "renewed, with a new refresh token" } else { "renewed" };
            format!("to {refresh}: {}", error.as_deref().unwrap_or(worked))
        }
        Event::ProcessExec { host, command, missing, .. } => {
            format!("{host}: {}{}", crate::text::command(command), if *missing { " (not found)" } else { "" })
        }
        Event::FileRefs { before, after, .. } => {
            let moved = after.iter().filter(|(name, id)| before.get(*name) != Some(id));
            Vec::from_iter(moved.map(|(name, id)| format!("{name} is {id}"))).join(", ")
        }
        Event::FileUnrecorded {} => "changes to the workspace are missing here".to_owned(),
        Event::FileSynced { path, by, .. } => format!("{by} sent in their edit of {path}"),
        Event::FileKept { path, content } => format!("~/{path}, {}", kept(content)),
        Event::ProcessVisit { command, host, user, .. } => {
            let whose = [("in", host), ("as", user)]
                .map(|(word, name)| name.as_ref().map(|name| format!(" ({word} {name})")));
            crate::text::command(command) + &String::from_iter(whose.into_iter().flatten())
        }
        Event::ProcessVisitEnd { visit, exit, stdout, .. } => format!("{visit} {exit}; {}", kept(stdout)),
        Event::ProcessStart { host, command, .. } => format!("{host}: {}", crate::text::command(command)),
        Event::ProcessExit { host, exit } => format!("{host} {exit}"),
        Event::ProcessOutput { host, stream, content, .. } | Event::ServiceLog { host, stream, content } => {
            format!("{host}: {stream}, {}", kept(content))
        }
        Event::ServiceReady { host, port } => {
            format!("{host} is ready{}", port.map(|port| format!(" on port {port}")).unwrap_or_default())
        }
        Event::FileWithheld { host, path, why } => format!("{host}: {path}: {why}"),
        Event::FileChange { path, change, content, .. } => {
            format!(
                "{change} {path}{}",
                content.as_ref().map(|content| format!(", {}", kept(content))).unwrap_or_default()
            )
        }
        Event::VerifyResult { name, outcome, detail, stdout, stderr, .. } => {
            let printed = stdout.iter().chain(stderr).filter(|content| content.size > 0);
            format!(
                "{outcome} {name}: {detail}{}",
                printed.map(|content| format!("; {}", kept(content))).collect::<String>()
            )
        }
        Event::NetCapture { content, dropped } => format!("{}; {dropped} packets are missing", kept(content)),
        _ => String::new(),
    }
}
