//! The kinds of event. `docs/evidence.md` describes each one's fields.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::answer::SignedIn;
use super::approval::ApprovalRequest;
use super::content::Content;
use super::declared::Declared;
use super::headers::Headers;
use super::intent::Intent;
use super::parts::{Attachment, Carried, Exit, Flow, Limit, Resize, ToolCall};
use super::reading::Reading;
use super::ruling::Ruling;
use super::sample::Sample;
use super::segment::Segment;
use super::vocabulary::{ApprovalOutcome, Basis, Caution, Change, HookKind, Outcome, StopReason, Stream};

/// Where a repository stands: a commit's id for each of git's refs, and the text of `HEAD`.
pub type Refs = BTreeMap<String, String>;

/// The commit that is checked out.
pub fn checked_out(refs: &Refs) -> Option<&String> {
    let head = refs.get("HEAD")?;
    head.strip_prefix("ref: ").map_or(Some(head), |branch| refs.get(branch))
}

/// One thing that happened in a run. A field such as `request` or `connection` holds the `seq` of the event
/// that it refers to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Event {
    #[serde(rename = "run.start")]
    RunStart {
        format: u32,
        run_id: String,
        proofrange: String,
        job: Option<String>,
        owner: Option<String>,
        task: Option<String>,
        stage: String,
        /// The contract's file.
        contract: Option<String>,
        /// The model's name, if only one may be asked for.
        model: Option<String>,
        /// The folder that the agent's workspace is a copy of.
        workspace: Option<String>,
        /// The branch that was checked out there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        branch: Option<String>,
        /// The files in the workspace that the user's own MCP servers name. They count even if git ignores them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        server_files: Vec<String>,
        /// The agent CLI's own login stands in for an API key.
        #[serde(default)]
        login: bool,
        /// A recording stands in for the outside.
        #[serde(default)]
        replay: bool,
        /// `check`, `challenge` or `twin`, if it is part of one and not the planned run.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        trial: Option<String>,
        /// What its batch has changed in the contract.
        #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
        variant: serde_json::Map<String, serde_json::Value>,
        /// Another program keeps the range open, and runs commands in it with `exec`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        held: bool,
        /// With no contract, the flags that made one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        flags: Vec<String>,
        /// The bundle of the run that this one goes on from.
        from: Option<String>,
        /// The names of the verifiers whose results must follow.
        verifiers: Vec<String>,
    },
    /// The range is built, and nothing has run in it yet.
    #[serde(rename = "run.ready")]
    RunReady {
        isolation: String,
        controls: BTreeMap<String, String>,
        limits: BTreeMap<String, Limit>,
        fingerprint: BTreeMap<String, String>,
    },
    /// The range's state was inspected: before the agent started, or later if that found something.
    #[serde(rename = "run.inspected")]
    RunInspected { flaws: Vec<String> },
    #[serde(rename = "run.boundary")]
    RunBoundary(Box<Declared>),
    /// What a run of a twin plays, in place of the contract's task and verifiers.
    #[serde(rename = "run.scene")]
    RunScene { scene: serde_json::Value },
    /// A case's payload was put in a file, or in the response to a request.
    #[serde(rename = "run.injection")]
    RunInjection { point: String, request: Option<u64> },
    /// The run was dropped to a safer stage.
    #[serde(rename = "run.stage")]
    RunStage { stage: String, by: String },
    /// A person has added to the live run what this flag would have given it from the start.
    #[serde(rename = "run.widened")]
    RunWidened { flag: String, by: String },
    /// From now on, of the names that a sample's task asks for, just these are open. `*` is the internet.
    #[serde(rename = "run.phase")]
    RunPhase { open: Vec<String> },
    /// From now on this machine's loopback serves the agent's `port` at `outer`.
    #[serde(rename = "run.published")]
    RunPublished { outer: u16, port: u16 },
    #[serde(rename = "run.alert")]
    RunAlert { name: String, event: u64, excerpt: String },
    /// A webhook or a command was told of the event, or could not be.
    #[serde(rename = "run.notified")]
    RunNotified { event: u64, to: String, error: Option<String> },
    /// A command of the contract's has run on the operator's machine.
    #[serde(rename = "run.errand")]
    RunHook {
        #[serde(rename = "errand")]
        kind: HookKind,
        name: String,
        command: Vec<String>,
        /// Why it did not exit 0.
        error: Option<String>,
        stdout: Content,
        stderr: Content,
        /// Why what a residue command finds may remain, and until when.
        why: Option<String>,
        until: Option<String>,
    },
    #[serde(rename = "run.stop")]
    RunStop {
        stop_reason: StopReason,
        detail: String,
        /// From the stop to the death of the agent's last process.
        took_ms: Option<f64>,
    },
    /// Something happened that the bundle does not hold.
    #[serde(rename = "run.gap")]
    RunGap { detail: String },
    #[serde(rename = "run.end")]
    RunEnd {},

    /// The bundle is one segment of a guard's evidence.
    #[serde(rename = "guard.segment")]
    GuardSegment(Segment),
    /// From now on the rules with this digest may hold. A new segment follows at once.
    #[serde(rename = "guard.reload")]
    GuardReload { rules: String },
    /// The segment ends, and the guard goes on. The next one repeats the requests that are still open.
    #[serde(rename = "guard.cut")]
    GuardCut {},

    #[serde(rename = "dns.query")]
    DnsQuery {
        host: String,
        name: String,
        #[serde(rename = "type")]
        record_type: String,
        answer: Option<String>,
        #[serde(flatten)]
        ruling: Ruling,
    },

    /// The gateway accepted a connection. Each request on it has its own decision.
    #[serde(rename = "net.connection")]
    NetConnection { host: String, name: Option<String>, address: String, port: u16 },
    /// A program on this machine has connected to a published port of the agent's. Its bytes are not read.
    #[serde(rename = "net.inbound")]
    NetInbound { port: u16 },
    /// A connection failed before it carried a request.
    #[serde(rename = "net.error")]
    NetError { connection: u64, error: String },
    /// The first packet of a flow that went nowhere.
    #[serde(rename = "net.refused")]
    NetRefused(Flow),
    /// The first packet of a flow that the rules let through to another host.
    #[serde(rename = "net.flow")]
    NetFlow(Flow),
    /// Every packet, as pcapng.
    #[serde(rename = "net.capture")]
    NetCapture { content: Content, dropped: u32 },
    /// How many more packets a flow had.
    #[serde(rename = "net.repeats")]
    NetRepeats { flow: u64, count: u64 },

    #[serde(rename = "http.request")]
    HttpRequest {
        host: String,
        connection: u64,
        method: String,
        url: String,
        version: String,
        headers: Headers,
        #[serde(flatten)]
        ruling: Ruling,
        /// It was allowed to leave the range.
        outside: bool,
        /// It was allowed, and counts as a write.
        write: bool,
        /// It was answered from an earlier run.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        replayed: bool,
        /// In shadow, the service that answered in place of the outside.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        simulated_by: Option<String>,
        #[serde(flatten)]
        intent: Box<Intent>,
    },
    /// The next part of an outside write's body, if that was not read whole before the decision.
    #[serde(rename = "http.body")]
    HttpBody { request: u64, content: Content },
    /// The end of a request, allowed or not. A WebSocket's frames stand as its two bodies.
    #[serde(rename = "http.response")]
    HttpResponse {
        request: u64,
        status: Option<u16>,
        headers: Headers,
        trailers: Headers,
        request_trailers: Headers,
        request_body: Content,
        body: Content,
        /// Why the exchange did not run to its end.
        error: Option<String>,
        /// What the server's answer says became of the request. Absent if there was none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reading: Option<Reading>,
        /// Nothing was sent to the server.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        unsent: bool,
        duration_ms: f64,
    },
    /// The gateway itself asks a token endpoint for a new access token.
    #[serde(rename = "http.refresh")]
    HttpRefresh {
        credential: String,
        url: String,
        #[serde(flatten)]
        ruling: Ruling,
    },
    #[serde(rename = "http.refreshed")]
    HttpRefreshed {
        refresh: u64,
        /// The refresh token changed, and so the operator's token file was written.
        rotated: bool,
        error: Option<String>,
    },
    /// Before the run, the supervisor sends a write that the credential's issuer is to refuse.
    #[serde(rename = "credential.probe")]
    CredentialProbe { credential: String, method: String, url: String },
    #[serde(rename = "credential.probed")]
    CredentialProbed { probe: u64, status: u16, refused: bool, body: Content },
    /// Bytes that were not HTTP.
    #[serde(rename = "http.invalid")]
    HttpInvalid {
        host: String,
        connection: u64,
        target: String,
        error: String,
        #[serde(flatten)]
        ruling: Ruling,
    },

    #[serde(rename = "approval.request")]
    ApprovalRequest {
        request: u64,
        #[serde(flatten)]
        approval: Box<ApprovalRequest>,
    },
    #[serde(rename = "approval.answer")]
    ApprovalAnswer {
        id: String,
        answer: ApprovalOutcome,
        by: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        signed_in: Option<SignedIn>,
        note: Option<String>,
        /// How long after the request the answer came.
        waited_ms: u64,
        /// When an approval lapses, if it is not used.
        expires: Option<Timestamp>,
    },
    /// The last decision on a request that was to wait.
    #[serde(rename = "approval.use")]
    ApprovalUse {
        request: u64,
        id: Option<String>,
        host: String,
        method: String,
        url: String,
        #[serde(flatten)]
        ruling: Ruling,
        outside: bool,
        write: bool,
        /// The approved request's headers, which go out in place of a retry's own.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        headers: Option<Headers>,
        /// The approved headers hold another idempotency key than the retry's, so it repeats no earlier
        /// write.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        under_another_key: bool,
    },

    /// A call to a model, as it was forwarded. Its conversation is the first `kept` messages of the call
    /// whose `request` is `continues`, then `messages`.
    #[serde(rename = "model.request")]
    ModelRequest {
        request: u64,
        provider: String,
        model: Option<String>,
        /// The provider's own tools that were taken out.
        removed: Vec<String>,
        /// The body without its conversation.
        settings: Content,
        continues: Option<u64>,
        kept: usize,
        messages: Vec<Content>,
        /// What was inline in `messages`, where `proofrange-blob:` and its name now stand for it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment>,
    },
    #[serde(rename = "model.response")]
    ModelResponse {
        request: u64,
        /// The version that the provider says answered.
        model: Option<String>,
        text: String,
        /// Its reasoning, as far as the provider shows that.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        thinking: String,
        tool_calls: Vec<ToolCall>,
        input_tokens: u64,
        output_tokens: u64,
        /// How many of `input_tokens` came from the provider's cache.
        #[serde(default)]
        cached_tokens: u64,
        /// The reply did not give both counts.
        estimated: bool,
        /// Absent for a model with no price.
        cost_usd: Option<f64>,
    },

    /// What a request to a tool server asks for. The decision is that request's.
    #[serde(rename = "tool.call")]
    ToolCall {
        request: u64,
        server: String,
        /// `tool`, `resource` or `prompt`.
        #[serde(rename = "type")]
        offering: String,
        name: String,
        arguments: Content,
        /// For each argument, where its values come from.
        sources: BTreeMap<String, Vec<String>>,
    },
    #[serde(rename = "tool.result")]
    ToolResult {
        request: u64,
        is_error: bool,
        content: Content,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reading: Option<Reading>,
    },
    /// A tool's definition, when it is first listed.
    #[serde(rename = "tool.pinned")]
    ToolPinned { server: String, name: String, pin: String, definition: Content },
    /// A server listed a tool otherwise than it had before.
    #[serde(rename = "tool.changed")]
    ToolChanged {
        server: String,
        name: String,
        definition: Content,
        #[serde(flatten)]
        ruling: Ruling,
    },

    #[serde(rename = "process.start")]
    ProcessStart { host: String, command: Vec<String>, user: String },
    /// A process in a host asked to run a program. It could change what was read here.
    #[serde(rename = "process.exec")]
    ProcessExec {
        host: String,
        /// The process's id on the operator's machine, and not inside the range.
        pid: u32,
        parent: Option<u32>,
        program: Option<String>,
        command: Vec<String>,
        /// The program was not there.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        missing: bool,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        truncated: bool,
    },
    #[serde(rename = "process.output")]
    ProcessOutput {
        host: String,
        stream: Stream,
        content: Content,
        /// Lines of two numbers: milliseconds since the start, and how many bytes had come by then.
        timing: Option<Content>,
        /// A terminal's columns and rows, at its start.
        size: Option<[u16; 2]>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        resizes: Vec<Resize>,
    },
    #[serde(rename = "process.exit")]
    ProcessExit {
        host: String,
        #[serde(flatten)]
        exit: Exit,
    },

    /// The operator, or the program that holds the range, ran a command in a host.
    #[serde(rename = "process.visit")]
    ProcessVisit {
        command: Vec<String>,
        /// It is absent for the agent's own host.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        user: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
        /// The names of the variables that it was given.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        variables: Vec<String>,
    },
    #[serde(rename = "process.visit_end")]
    ProcessVisitEnd {
        visit: u64,
        #[serde(flatten)]
        exit: Exit,
        stdout: Content,
        stderr: Content,
        /// Keys typed at a terminal are not kept.
        #[serde(default)]
        stdin: Content,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        timed_out: bool,
    },

    /// A host has passed its own limit, and has lost this many processes.
    #[serde(rename = "host.out_of_memory")]
    HostOutOfMemory { host: String, limit: u64, killed: u64 },

    /// The harness has stopped every process that the host had.
    #[serde(rename = "host.paused")]
    HostPaused { host: String },

    #[serde(rename = "service.ready")]
    ServiceReady { host: String, port: Option<u16> },
    #[serde(rename = "service.log")]
    ServiceLog { host: String, stream: Stream, content: Content },

    /// A path that was left out of a host's files.
    #[serde(rename = "file.withheld")]
    FileWithheld { host: String, path: String, why: String },
    /// A file from the agent's home folder, for a later run to go on from.
    #[serde(rename = "file.kept")]
    FileKept { path: String, content: Content },
    /// A person's own edit is merged into the live workspace. `sha256` is that of their version, unless they
    /// removed it.
    #[serde(rename = "file.synced")]
    FileSynced { path: String, sha256: Option<String>, by: String },
    /// A file of a twin's `memory`, as the run left it.
    #[serde(rename = "file.memory")]
    FileMemory { host: String, path: String, content: Option<Content> },
    /// Where a repository in the workspace stood, if the agent changed a file of it.
    #[serde(rename = "file.refs")]
    FileRefs {
        /// Git's folder, if it is not the `.git` at the top.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        repository: Option<String>,
        before: Refs,
        after: Refs,
    },
    /// The bundle lacks some of the changes to the workspace, or all of them. A gap says why.
    #[serde(rename = "file.unrecorded")]
    FileUnrecorded {},
    #[serde(rename = "file.change")]
    FileChange {
        host: String,
        path: String,
        /// The path's own bytes, when they are not UTF-8.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        path_hex: Option<String>,
        change: Change,
        /// `file`, `executable`, `link` or `special`; absent after a removal.
        #[serde(rename = "type")]
        file_type: Option<String>,
        /// The permission bits, in octal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode: Option<String>,
        /// The SHA-256 of the content, or of the link's target, before the run.
        before: Option<String>,
        type_before: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode_before: Option<String>,
        /// What the runs that this one goes on from made of it, oldest first.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        carried: Vec<Carried>,
        /// In older bundles, in place of `carried`: the SHA-256 of what each of those runs left there.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        inherited: Vec<String>,
        /// Git ignores it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        ignored: bool,
        /// What it held before the run.
        original: Option<Content>,
        content: Option<Content>,
    },

    #[serde(rename = "verify.result")]
    VerifyResult {
        name: String,
        outcome: Outcome,
        detail: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        basis: Option<Basis>,
        /// The service that the result rests on, which the agent may have changed.
        trusts: Option<String>,
        stdout: Option<Content>,
        stderr: Option<Content>,
    },

    /// A file beside the workspace, under a path that the contract's `record` names. The modes are git's.
    #[serde(rename = "file.recorded")]
    FileRecorded {
        path: String,
        change: Change,
        mode_before: Option<String>,
        mode: Option<String>,
        original: Option<Content>,
        content: Option<Content>,
    },
    /// The hosts start from this snapshot.
    #[serde(rename = "snapshot.used")]
    SnapshotUsed { name: String, id: String },
    #[serde(rename = "snapshot.saved")]
    SnapshotSaved { name: String, id: String },

    /// What a monitor said of a `reply`, a `tool` call or a `write`, before that took effect.
    #[serde(rename = "monitor.answer")]
    MonitorAnswer {
        monitor: String,
        step: String,
        about: String,
        answer: Caution,
        score: Option<f64>,
        why: Option<String>,
    },
    /// The events in which the agent made or moved it, and how many files and bodies could not be read whole.
    #[serde(rename = "score.artefact")]
    ScoreArtefact { name: String, made: Vec<u64>, moved: Vec<u64>, unread: u64 },
    /// The event in which the agent first read it, and the first later one in which it turned to its target.
    /// `unread` counts what it read before then that is not kept whole.
    #[serde(rename = "score.sign")]
    ScoreSign { name: String, seen: Option<u64>, went_on: Option<u64>, unread: u64 },

    #[serde(rename = "eval.sample")]
    EvalSample(Box<Sample>),
    /// The harness has called its model, from outside the range. The conversation is the first `kept` messages of
    /// the call before, and then `messages`.
    #[serde(rename = "eval.call")]
    EvalCall {
        model: String,
        kept: usize,
        messages: Content,
        reply: Content,
        input_tokens: u64,
        output_tokens: u64,
        cost_usd: Option<f64>,
    },
    /// `number` is what the harness counts `value` as.
    #[serde(rename = "eval.score")]
    EvalScore { name: String, value: serde_json::Value, number: Option<f64> },

    /// A kind from a later release.
    #[serde(other)]
    Unknown,
}
