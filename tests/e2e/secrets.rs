//! What comes from a Secret, from Helm values or from a sensitive input reaches nothing that people read.

mod origin;

use std::fs;

use anyhow::Result;
use pawl_sandbox::kinds::{Kind, SECRET};
use pawl_sandbox::{BOOTSTRAP_PASSWORD, Fault, Outcome, PodSpec, Request, Sandbox, Seed};
use serde_json::json;

use crate::harness::exits;
use crate::harness::trial::*;

/// Every secret here holds this, so that a part of one is found too.
const CANARY: &str = "canary";
/// `canary` in base64, at the start of a value.
const ENCODED: &str = "Y2FuYXJ5";
const PASSWORD: &str = "canary-in-a-\"Secret\"-that-is-long-enough-for-an-error-message-to-cut-it-short";
const CHART: Kind = Kind { group: "example.org", version: "v1", kind: "Chart", plural: "charts" };
const TOKEN: &str = "canary-in-an-input";

async fn with_credentials(steps: &[&str]) -> Result<Trial> {
    let trial = Trial::start(steps).await?;
    trial.api.create(SECRET, "default/credentials", json!({"stringData": {"password": PASSWORD}})).await?;
    Ok(trial)
}

/// Runs a pod at its most talkative, and searches what it printed and every checkpoint, page of history and Event that it sent.
async fn discreetly(code: i32, sandbox: &Sandbox, pod: PodSpec<'_>) -> Result<Outcome> {
    let log = sandbox.folder.path().join("termination-log");
    fs::write(&log, "")?;
    let outcome = exits(code, pod.env("RUST_LOG", "trace").env("PAWL_TERMINATION_LOG", &log)).await?;
    let is_public = |request: &Request| request.is_bookkeeping() && request.resource != SECRET.plural;
    let sent = sandbox.proxy.requests().into_iter().filter(is_public);
    let sent: Vec<_> = sent.map(|request| String::from_utf8_lossy(&request.body).into_owned()).collect();
    for line in [outcome.to_string(), fs::read_to_string(log)?].iter().chain(&sent).flat_map(|text| text.lines()) {
        assert!(!line.to_lowercase().contains(CANARY) && !line.contains(ENCODED), "a secret is in: {line}");
    }
    Ok(outcome)
}

#[tokio::test]
async fn errors_waits_findings_and_programs_do_not_give_a_secret_away() -> Result<()> {
    let mut leaks = Vec::new();
    for secret in ["($credentials.data.password | @base64d)", "$credentials.data.password", "$inputs.token"] {
        let trial = with_credentials(&[]).await?;
        for step in [
            "capture: {x: 'SECRET | tonumber'}",
            "capture: {x: 'SECRET + 1'}",
            "capture: {x: '{a: SECRET} + 1'}",
            r#"capture: {x: 'error("wrong: " + SECRET)'}"#,
            "capture: {x: 'SECRET[:12] + 1'}",
            r#"capture: {x: '("a: [" + SECRET) | fromyaml'}"#,
            r#"limit: 100ms, wait: {until: {same: 'SECRET == "other"'}}"#,
            "limit: 100ms, wait: {until: {shown: 'SECRET'}}",
            "check: {findings: 'SECRET'}",
            r#"exec: {command: [sh, -c, 'echo "$0"; exit 1', '${ SECRET }'], rerunIsSafe: true}"#,
        ] {
            trial.rewrite(&[&format!("{{id: careless, {}}}", step.replace("SECRET", secret))])?;
            let outcome = trial.run(&[PATIENT]).env("TOKEN", TOKEN).run().await?;
            assert!(outcome.code != 0 && outcome.stderr.contains("careless: "), "{outcome}");
            let gives_away = |line: &&str| line.contains(CANARY) || line.contains(ENCODED);
            leaks.extend(outcome.to_string().lines().filter(gives_away).map(String::from));
        }
        discreetly(0, &trial, laptop(&trial, &["status", "--output=json"])).await?;
    }
    assert_eq!(leaks, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn captures_items_and_intents_that_hold_secrets_survive_a_kill_unseen() -> Result<()> {
    let note =
        "{id: note, capture: {old: '$credentials.data.password | @base64d', loud: '$inputs.token | ascii_upcase'}}";
    let rotate =
        "{id: rotate, edit: {target: credentials, jq: '.data.password = ($inputs.token | @base64)'}, onAbort: restore}";
    let keep = "{id: keep, forEach: '${ [$old, $loud] }',
        edit: {target: credentials, jq: '.data[$item | length | tostring] = ($item | @base64)'}}";
    let trial = with_credentials(&[note, rotate, keep, GATE]).await?;
    let run = |options| trial.run(options).env("TOKEN", TOKEN);
    let original = trial.api.get(SECRET, "default/credentials").await?["data"]["password"].take();
    discreetly(0, &trial, run(&["--dry-run"])).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    discreetly(137, &trial, run(&[])).await?;

    // The next pod has never read the old password from the Secret, yet the server quotes it.
    let quote = Fault::denied("policy.example.com", &format!("{PASSWORD} is too weak"));
    trial.proxy.inject(quote.on(Request::is_cluster_write));
    assert_says(&discreetly(1, &trial, run(&["--output=json"])).await?.stderr, &["<masked> is too weak"]);
    discreetly(1, &trial, run(&["--max-wait=1s"])).await?;
    assert_eq!(trial.api.get(SECRET, "default/credentials").await?["data"][PASSWORD.len().to_string()], original);

    for command in [&["status", "--all"][..], &["abort", "--dry-run"], &["abort"]] {
        discreetly(0, &trial, laptop(&trial, command)).await?;
    }
    assert_eq!(trial.api.get(SECRET, "default/credentials").await?["data"]["password"], original);
    Ok(())
}

#[tokio::test]
async fn a_write_to_a_secret_that_is_in_doubt_shows_none_of_its_three_values() -> Result<()> {
    let rotate = r#"{id: rotate, edit: {target: credentials, jq: '.data.password |= (@base64d + "!" | @base64)'}}"#;
    let trial = with_credentials(&[rotate]).await?;
    trial.proxy.inject(Fault::KillAfter.on(Request::is_cluster_write));
    discreetly(137, &trial, trial.run(&[])).await?;
    trial.api.patch(SECRET, "default/credentials", json!({"stringData": {"password": "canary-the-third"}})).await?;
    let said = discreetly(4, &trial, trial.run(&[])).await?.stderr;
    assert_says(&said, &["data.password: before <masked>, intended <masked>, now <masked>"]);
    Ok(())
}

#[tokio::test]
async fn helm_gets_no_value_in_its_arguments_and_its_errors_are_masked() -> Result<()> {
    let helm = |id: &str, values: &str| {
        let chart = "chart: {reference: '${ $inputs.chart }'}";
        format!("{{id: {id}, helm: {{release: rancher, namespace: default, {chart}, values: '{values}'}}}}")
    };
    let install = helm("install", r#".bootstrapPassword = "can" + "ary-in-values""#);
    let trial = Trial::start(&[&install, &helm("upgrade", r#".failRender = "on""#)]).await?;
    let held = trial.proxy.inject(Fault::Hold.on(|request| request.by_helm && request.is_write()));
    let pod = trial.run(&[PATIENT]).spawn().await?;
    held.hit().await?;
    let helm_id = children_of(pod.id())?[0];
    let [arguments, environment] =
        ["cmdline", "environ"].map(|file| fs::read_to_string(format!("/proc/{helm_id}/{file}")));
    let visible = arguments? + &environment?;
    assert!(visible.contains("upgrade") && !visible.contains(CANARY), "{visible}");
    held.lift();
    assert_eq!(pod.wait().await?.code, 1, "{}", pod.stderr());
    assert_eq!(trial.api.helm_history(RELEASE).await?[0].values()["bootstrapPassword"], "canary-in-values");

    // This pod knows the password only from the release.
    let outcome = discreetly(1, &trial, trial.run(&[PATIENT]).env("HELM_DEBUG", "true")).await?;
    assert_says(&outcome.stderr, &["step upgrade", "Helm failed", "bootstrapPassword <masked>"]);
    Ok(())
}

#[tokio::test]
async fn rancher_s_bootstrap_password_is_kept_and_never_shown_in_a_harvester_upgrade() -> Result<()> {
    assert!(BOOTSTRAP_PASSWORD.starts_with(CANARY));
    let sandbox = Sandbox::start(Seed::patch()).await?;
    let run = |command| sandbox.pawl([command, "harvester", "--set", "settle=0s", PATIENT]);
    discreetly(0, &sandbox, run("plan")).await?;
    let quote = Fault::denied("policy.example.com", &format!("{BOOTSTRAP_PASSWORD} is too weak"));
    sandbox
        .proxy
        .inject(quote.on(|request| request.by_helm && request.is_write() && request.resource == "deployments.apps"));
    assert_says(&discreetly(1, &sandbox, run("run")).await?.stderr, &["<masked> is too weak"]);
    discreetly(0, &sandbox, run("run")).await?;
    let history = sandbox.api.helm_history("cattle-system/rancher").await?;
    assert_eq!(history.last().map(|last| &last.values()["bootstrapPassword"]), Some(&json!(BOOTSTRAP_PASSWORD)));
    Ok(())
}

#[tokio::test]
async fn a_secret_stays_masked_when_it_is_cut_out_of_its_object_or_cut_short() -> Result<()> {
    let read = "read: {kept: {resource: secrets, namespace: default, keep: '{word: (.data.password | @base64d)}'}}";
    let findings = r#"findings: '$kept[0].word | ., "-" * 990 + .'"#;
    let trial =
        with_credentials(&[&format!("{{id: warn, {read}, check: {{severity: warn, {findings}}}}}"), COUNT]).await?;
    assert_says(&discreetly(0, &trial, trial.run(&[PATIENT])).await?.stdout, &["warn: <masked>"]);
    Ok(())
}

#[tokio::test]
async fn a_secret_s_name_can_be_declared_public_and_its_data_cannot() -> Result<()> {
    let source =
        "{resource: secrets, namespace: default, keep: '[.metadata.name, .data.password]', keepIsPublic: true}";
    let step = format!("{{id: warn, read: {{kept: {source}}}, check: {{severity: warn, findings: '$kept[][]'}}}}");
    let trial = with_credentials(&[&step, COUNT]).await?;
    assert_says(&discreetly(0, &trial, trial.run(&[PATIENT])).await?.stdout, &["warn: credentials", "warn: <masked>"]);
    Ok(())
}

#[tokio::test]
async fn helm_values_in_a_custom_resource_reach_no_capture_in_the_configmap_and_no_diagnosis() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    trial.add_custom(CHART, "a", json!({"spec": {"valuesContent": "password: canary-in-values"}})).await?;
    let read = "read: {chart: {resource: charts.example.org, name: a}}";
    trial.rewrite(&[
        &format!("{{id: exists, {read}, wait: {{target: chart, until: {{any: 'true'}}}}}}"),
        &format!("{{id: note, {read}, capture: {{values: $chart.spec.valuesContent}}}}"),
        COUNT,
        &format!("{{id: same, {read}, limit: 100ms, wait: {{until: {{same: '$chart.spec.valuesContent == 1'}}}}}}"),
    ])?;
    assert_says(&discreetly(1, &trial, trial.run(&[PATIENT])).await?.stderr, &["same", "<masked>"]);
    Ok(())
}

/// Each step goes wrong with `SECRET` in its hands.
const FAILING_STEPS: [&str; 19] = [
    "capture: {x: '{config: ({password: SECRET} | tojson)} + 1'}",
    "check: {findings: '{message: SECRET, remedy: SECRET, object: SECRET}'}",
    "edit: {target: app, jq: '.dtaa = {word: SECRET}'}",
    "edit: {target: {resource: configmaps, namespace: default, name: '${ SECRET }'}, jq: .}",
    "apply: {objects: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {word: '${ SECRET + \"!\" }'}}}}",
    "delete: {target: app, if: 'error(SECRET)'}",
    "wait: {until: {same: '({password: SECRET} | tojson) == \"other\"'}}",
    "wait: {until: {never: 'false'}, fail: SECRET}",
    "probe: {target: {resource: configmaps, namespace: default, name: '${ SECRET }'}}",
    "helm: {release: a, namespace: default, chart: {reference: '${ \"/\" + SECRET }'}}",
    "managedChart: {namespace: default, name: '${ SECRET }'}",
    "nodePlan: {namespace: default, name: '${ SECRET + \"x\" * 64 }', spec: {}}",
    "extract: {repository: '${ \"/\" + SECRET }', image: a, files: [a], into: folder}",
    "helmRollback: {release: '${ SECRET }', namespace: '${ error(SECRET) }'}",
    "drain: {node: '${ SECRET }'}",
    "job: {namespace: default, name: a, spec: {template: {metadata: {labels: {word: '${ SECRET + \"!\" }'}}}}}",
    "hostFile: {path: /copy, copyOf: '${ \"/\" + SECRET }'}",
    "approve: {message: '${ SECRET }'}",
    "forEach: '${ [SECRET] }', steps: [{id: inner, onFailure: warn, exec: {command: [sh, -c, 'echo \"$WORD\"; exit 1'],
        env: {WORD: '${ $item }'}, rerunIsSafe: true}}]",
];

#[tokio::test]
async fn no_kind_of_step_gives_away_a_secret_from_any_source_when_it_fails() -> Result<()> {
    let trial = with_credentials(&[]).await?;
    trial.add_host()?;
    trial.add_custom(CHART, "a", json!({"spec": {"valuesContent": "password: canary-in-values"}})).await?;
    fs::write(
        trial.file("secret.yml"),
        "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {word: canary-in-a-file}}",
    )?;
    let read = format!(
        "read: {{chart: {{resource: charts.example.org, name: a}}, file: {{manifests: '{}'}}}}",
        trial.file("secret.yml")
    );
    let sources = [
        "($credentials.data.password | @base64d)",
        "$inputs.token",
        "($chart.spec.valuesContent | fromyaml | .password)",
        "$file[0].stringData.word",
        "$noted",
    ];
    let note = r#"{id: note, sensitive: true, capture: {noted: '"can" + "ary-in-a-capture"'}}"#;
    let mut steps = vec![note.to_owned(), PAUSE.to_owned()];
    for (number, (source, step)) in
        sources.iter().flat_map(|source| FAILING_STEPS.map(|step| (source, step))).enumerate()
    {
        let step = step
            .replace("fail: SECRET", "fail: 'SECRET'")
            .replace("SECRET", source)
            .replace("folder", &format!("folder{number}"));
        let (step, limit) = (
            step.replace("{x:", &format!("{{x{number}:")),
            if step.contains("steps:") { "" } else { "onFailure: warn, limit: 100ms," },
        );
        steps.push(format!("{{id: step-{number}, {limit} {read}, {step}}}"));
    }
    trial.rewrite(&steps.iter().map(String::as_str).chain([GATE]).collect::<Vec<_>>())?;

    let run = trial.run(&[PATIENT, "--max-wait=2s", "--output=json"]).env("TOKEN", TOKEN);
    let events = discreetly(1, &trial, run).await?.stdout;
    let warnings =
        events.lines().filter(|line| line.contains(r#""event":"warning""#) && line.contains(r#""step":"step-"#));
    assert!(warnings.count() >= sources.len() * FAILING_STEPS.len(), "{events}");
    for command in [&["status", "--all"][..], &["status", "--output=json"], &["abort"]] {
        discreetly(0, &trial, laptop(&trial, command)).await?;
    }
    Ok(())
}
