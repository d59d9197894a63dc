//! A secret is known by where it came from, whatever was made of it since. An ordinary word is no secret.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use pawl_sandbox::Object;
use pawl_sandbox::kinds::{CONFIG_MAP, DEPLOYMENT, SECRET};
use serde_json::{Value, json};

use super::{CHART, PASSWORD, discreetly, with_credentials};
use crate::harness::exits;
use crate::harness::trial::*;

/// No search by value would find this form of a secret.
const DISGUISE: &str = r#"("can" + .[3:9] + "!" | ascii_upcase)"#;

fn extend_pipeline(trial: &Trial, lines: &str) -> Result<()> {
    let path = trial.file("pipeline.yaml");
    Ok(fs::write(&path, fs::read_to_string(&path)? + lines)?)
}

fn helm(namespace: &str, values: &str) -> String {
    let chart = "chart: {reference: '${ $inputs.chart }'}";
    format!("helm: {{release: rancher, namespace: {namespace}, {chart}, values: '{values}'}}")
}

#[tokio::test]
async fn what_jq_makes_of_a_secret_is_masked_in_every_kind_of_message_and_the_words_around_it_are_not() -> Result<()> {
    let trial = with_credentials(&[]).await?;
    let host = trial.add_host()?;
    fs::write(host.join("agent.conf"), "word: canary-on-the-host\n")?;
    fs::set_permissions(host.join("agent.conf"), fs::Permissions::from_mode(0o600))?;
    trial.add_custom(CHART, "a", json!({"spec": {"helm": {"values": {"word": "canary-in-values"}}}})).await?;
    let read = "read: {chart: {resource: charts.example.org, name: a}, file: {hostFile: /agent.conf},
        kept: {resource: charts.example.org, keep: .spec.helm.values.word}, derived: {jq: '$chart.spec.helm.values'}}";
    let sources = [
        "$credentials.data.password | @base64d",
        "$chart.spec.helm.values.word",
        "$kept[0]",
        "$derived.word",
        "$file | fromyaml | .word",
        "$noted.word",
        "$item.word",
    ];
    let careless = [
        "check: {severity: warn, findings: MESSAGE}",
        "check: {severity: warn, findings: '\"late\"', remedy: '${ BARE }'}",
        "wait: {until: {new: MESSAGE}}",
        "wait: {until: {never: 'false'}, fail: MESSAGE}",
        "approve: {message: '${ BARE }'}",
    ];
    let note = format!("{{id: note, {read}, capture: {{noted: $derived}}}}");
    let mut steps = vec![note, PAUSE.to_owned()];
    for (number, (source, step)) in sources.iter().flat_map(|source| careless.map(|step| (source, step))).enumerate() {
        let message = format!(r#"{source} | "at {number} it is still \({DISGUISE}), alas""#);
        let step = step.replace("MESSAGE", &format!("'{message}'")).replace("BARE", &message);
        let settings = "forEach: '${ [$noted] }', onFailure: warn, limit: 100ms";
        steps.push(format!("{{id: step-{number}, {settings}, {read}, {step}}}"));
    }
    let count = steps.len() - 2;
    extend_pipeline(&trial, &format!("advice: '$noted.word | \"change \\({DISGUISE})\"'\n"))?;

    // The capture is made by one process and used by the next.
    trial.rewrite(&[&steps[0], &steps[1], GATE])?;
    discreetly(1, &trial, trial.run(&[PATIENT, "--max-wait=1s"])).await?;
    trial.rewrite(&steps.iter().map(String::as_str).chain([GATE]).collect::<Vec<_>>())?;
    let said = discreetly(1, &trial, trial.run(&[PATIENT, "--max-wait=1s", "--output=json"])).await?.to_string();
    for number in 0..count {
        assert_says(&said, &[&format!("at {number} it is still <masked>, alas")]);
    }
    assert_says(&said, &["change <masked>"]);
    discreetly(0, &trial, laptop(&trial, &["report"])).await.map(drop)
}

#[tokio::test]
async fn a_resume_knows_the_secrets_that_earlier_processes_wrote_to_other_objects() -> Result<()> {
    let container = ".spec.template.spec.containers[0]";
    let env = format!(r#"[{{name: "A", value: ($credentials.data.password | @base64d | ., {DISGUISE})}}]"#);
    let log_in = format!("{{id: log-in, edit: {{target: web, jq: '{container}.env = {env}'}}}}");
    let set_image = format!(r#"{{id: set-image, edit: {{target: web, jq: '{container}.image = "web:2"'}}}}"#);
    let show = format!("{{id: show, check: {{severity: warn, findings: '$web{container}.env[].value'}}}}");
    let trial = with_credentials(&[&log_in, GATE, &set_image, &show]).await?;
    trial.add_web().await?;
    discreetly(1, &trial, trial.run(&[PATIENT, "--max-wait=1s"])).await?;
    trial.open_gate().await?;

    let evaluated = discreetly(0, &trial, trial.pawl(["eval", &trial.file(""), "$web.spec"])).await?;
    assert_says(&evaluated.stdout, &["<masked>"]);
    assert_says(&discreetly(0, &trial, trial.run(&["--dry-run"])).await?.stdout, &["value: <masked>", "web:2"]);
    assert_says(&discreetly(0, &trial, trial.run(&[PATIENT])).await?.stdout, &["show: <masked>"]);
    let web = trial.api.get(DEPLOYMENT, "default/web").await?;
    assert_eq!(web.text("/spec/template/spec/containers/0/env/0/value"), PASSWORD);
    Ok(())
}

#[tokio::test]
async fn a_program_s_output_is_searched_for_the_fields_of_a_secret_s_file_and_the_passwords_of_addresses() -> Result<()>
{
    let step = r#"{id: log-in, exec: {command: [sh, -c, 'echo "no: ${A##* } ${B%@*}"'], rerunIsSafe: true,
        env: {A: '${ $credentials.data.config | @base64d }', B: '${ $inputs.chart }'}}}"#;
    let trial = with_credentials(&[step]).await?;
    let config = json!({"stringData": {"config": "host: db\npassword: canary"}});
    trial.api.patch(SECRET, "default/credentials", config).await?;
    let run = trial.run(&[PATIENT]).env("CHART", "https://robot:canary-in-an-address@charts.invalid/a.tgz");
    assert_says(&discreetly(0, &trial, run).await?.to_string(), &["no: <masked> https://robot:<masked>"]);

    trial.rewrite(&["{id: careless, check: {findings: $inputs.chart}}"])?;
    let run = trial.run(&[PATIENT, "--new", "--set=chart=jdbc:mysql://robot:canary/too@a:1,b:2/shop"]);
    assert_says(&discreetly(3, &trial, run).await?.stderr, &["robot:<masked>@a:1", "next:"]);
    Ok(())
}

#[tokio::test]
async fn an_ordinary_word_among_helm_values_is_masked_only_where_it_came_from_them() -> Result<()> {
    let read = "read: {chart: {resource: charts.example.org, name: a}}";
    let findings = r#"'$chart | .status.message, "class \(.spec.values.class)"'"#;
    let warn = format!("{{id: warn, {read}, check: {{severity: warn, findings: {findings}}}}}");
    let copy = format!("{{id: copy, {read}, edit: {{target: app, jq: '.data.word = $chart.spec.values.word'}}}}");
    let trial = Trial::start(&[&warn, &copy]).await?;
    let values = json!({"class": "longhorn", "word": "canary", "password": "canary-too"});
    let status = json!({"message": "longhorn-system/longhorn refuses canary-too"});
    trial.add_custom(CHART, "a", json!({"spec": {"values": values}, "status": status})).await?;

    let plan = discreetly(0, &trial, trial.run(&["--dry-run"])).await?.stdout;
    assert_says(&plan, &["word: <masked>"]);
    let run = discreetly(0, &trial, trial.run(&[PATIENT])).await?.stdout;
    assert_says(&run, &["longhorn-system/longhorn refuses <masked>", "class <masked>"]);
    assert_eq!(trial.api.get(CONFIG_MAP, APP).await?.text("/data/word"), "canary");
    Ok(())
}

#[tokio::test]
async fn an_object_whose_name_is_masked_is_accepted_by_its_real_name_and_no_other_with_it() -> Result<()> {
    let findings = r#"'$credentials | {object: ("postgres-0", "mariadb-0")} | .message = "\(.object) is down"'"#;
    let trial = with_credentials(&[COUNT, &format!("{{id: up, check: {{findings: {findings}}}}}")]).await?;
    trial.api.patch(SECRET, "default/credentials", json!({"stringData": {"a": "postgres", "b": "mariadb"}})).await?;
    assert_says(&exits(1, trial.run(&[PATIENT])).await?.stderr, &["<masked>-0 is down"]);
    for (object, code) in [("postgres-0", 1), ("mariadb-0", 0)] {
        exits(0, laptop(&trial, &["accept", "up", object, "--reason=known"])).await?;
        exits(code, trial.run(&[PATIENT])).await?;
    }
    Ok(())
}

#[tokio::test]
async fn values_that_are_copied_between_releases_all_arrive_and_only_the_public_ones_are_shown() -> Result<()> {
    let install = helm("default", r#"{replicas: 2, bootstrapPassword: "canary", db: {zone: "canary north"}}"#);
    let read = "read: {old: {release: rancher, namespace: default}}";
    let show = r#"check: {severity: warn, findings: '$old | last.values | "\(.replicas) in \(.db.zone)"'}"#;
    let trial = Trial::start(&[
        &format!("{{id: install, {install}}}"),
        &format!("{{id: note, {read}, capture: {{values: $old | last.values}}}}"),
        GATE,
        &format!("{{id: copy, {}}}", helm("kube-public", "$values")),
        &format!("{{id: show, {read}, {show}}}"),
    ])
    .await?;
    extend_pipeline(&trial, "publicValues: [replicas]\n")?;
    exits(1, trial.run(&[PATIENT, "--max-wait=5s"])).await?;
    trial.open_gate().await?;
    assert_says(&exits(0, trial.run(&[PATIENT])).await?.stdout, &["show: 2 in <masked>"]);

    let wanted = json!({"replicas": 2, "bootstrapPassword": "canary", "db": {"zone": "canary north"}});
    assert_eq!(*trial.api.helm_history("kube-public/rancher").await?[0].values(), wanted);
    Ok(())
}

#[tokio::test]
async fn a_host_file_that_gets_a_private_value_becomes_private_and_its_neighbour_does_not() -> Result<()> {
    let trial = Trial::start(&[]).await?;
    let host = trial.add_host()?;
    fs::write(host.join("token"), "canary")?;
    fs::set_permissions(host.join("token"), fs::Permissions::from_mode(0o600))?;
    trial.add_custom(CHART, "a", json!({"spec": {"values": {"word": "canary"}, "version": "1.0"}})).await?;
    let read = "read: {chart: {resource: charts.example.org, name: a}, token: {hostFile: /token}}";
    let files = [("a", "$chart.spec.values.word", 0), ("b", "$token + \"!\"", 0), ("c", "$chart.spec.version", 0o004)];
    let steps = files.map(|(name, jq, _)| format!("{{id: {name}, {read}, hostFile: {{path: /{name}, jq: '{jq}'}}}}"));
    trial.rewrite(&steps.each_ref().map(String::as_str))?;
    discreetly(0, &trial, trial.run(&["--dry-run"])).await?;
    discreetly(0, &trial, trial.run(&[PATIENT])).await?;
    for (name, _, for_others) in files {
        assert_eq!(fs::metadata(host.join(name))?.permissions().mode() & 0o007, for_others, "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn a_copy_of_a_file_that_only_its_folder_keeps_private_is_private() -> Result<()> {
    let trial = Trial::start(&["{id: copy, hostFile: {path: /copy, copyOf: host/closed/token}}"]).await?;
    let host = trial.add_host()?;
    fs::create_dir(host.join("closed"))?;
    fs::write(host.join("closed/token"), "canary")?;
    fs::set_permissions(host.join("closed"), fs::Permissions::from_mode(0o700))?;
    discreetly(0, &trial, trial.run(&[PATIENT])).await?;
    assert_eq!(fs::metadata(host.join("copy"))?.permissions().mode() & 0o777, 0o600);
    Ok(())
}

#[tokio::test]
async fn a_check_that_blocks_on_the_cluster_never_passes_from_its_snapshot() -> Result<()> {
    let trial = with_credentials(&[]).await?;
    let words = json!({"stringData": {"user": "postgres", "token": "canary7key"}});
    trial.api.patch(SECRET, "default/credentials", words).await?;
    let metadata = json!({"labels": {"app": "postgres"}});
    let data = json!({"image": "postgres:12", "log": "it refused canary7key"});
    trial.api.create(CONFIG_MAP, "kube-public/db", json!({"metadata": metadata, "data": data})).await?;
    trial.api.create(CONFIG_MAP, "kube-node-lease/postgres", json!({})).await?;
    trial.api.create(CONFIG_MAP, "default/keyed", json!({"data": {"canary7key": "yes"}})).await?;
    trial.add_custom(CHART, "a", json!({"spec": {"valuesContent": "word: canary\n"}})).await?;
    let maps = |rest: &str| format!("{{resource: configmaps, {rest}}}");
    let blocking = [
        ("{jq: $credentials}".into(), "values"),
        (maps("namespace: kube-public"), r#".[] | select(.data.image // "" | startswith("postgres:12"))"#),
        (maps("namespace: kube-public"), r#".[] | select(.data.log // "" | test("7key"))"#),
        (maps("namespace: kube-public, labels: app=postgres"), ".[]"),
        (maps("namespace: kube-node-lease"), r#".[] | select(.metadata.name | endswith("gres"))"#),
        (maps("namespace: default, name: keyed"), r#".data | keys[] | select(endswith("7key"))"#),
        (
            "{resource: charts.example.org, name: a}".into(),
            ".spec.valuesContent | fromyaml | select(.word | length == 6)",
        ),
    ];
    let check = |(number, (source, jq)): (usize, &(String, &str))| {
        format!(r#"{{id: check-{number}, read: {{it: {source}}}, check: {{findings: '$it | {jq} | "found"'}}}}"#)
    };
    let steps: Vec<String> = blocking.iter().enumerate().map(check).collect();
    trial.rewrite(&steps.iter().map(String::as_str).collect::<Vec<_>>())?;
    fs::write(trial.file("steps.yaml"), fs::read_to_string(trial.file("steps.yaml"))? + "preflight: true\n")?;

    let folder = trial.file("");
    let results = async |options: &[&str]| -> Result<Vec<Value>> {
        let outcome = trial.pawl(["check", &folder, "--output=json"].iter().chain(options).copied()).run().await?;
        let document: Value = serde_json::from_str(&outcome.stdout)?;
        Ok(document["checks"].as_array().into_iter().flatten().map(|check| check["result"].clone()).collect())
    };
    assert_eq!(results(&[]).await?, vec!["blocked"; blocking.len()]);
    let snapshot = discreetly(0, &trial, trial.pawl(["snapshot", &folder])).await?.stdout;
    fs::write(trial.file("snapshot.json"), snapshot)?;
    assert_eq!(results(&["--from", &trial.file("snapshot.json")]).await?, vec!["unknown"; blocking.len()]);
    Ok(())
}
