use super::*;

fn harvester() -> Pipeline {
    sound(Pipeline::load("harvester"))
}

#[test]
fn a_quantity_is_read_with_its_unit_or_refused() {
    let Ok((_, expr)) = Pipeline::load_with_expression("harvester", ".[] | try quantity catch .") else { panic!() };
    let read = outputs(&expr, &json!([2, "500m", "1.5Gi", "12e6", "1E3", "5GB", "much"]), &Value::Null);
    let refusals = ["\"5GB\" is not a quantity", "\"much\" is not a quantity"];
    assert_eq!(json!(read), json!([2, 0.5, 1_610_612_736, 12_000_000, 1000, refusals[0], refusals[1]]));
}

#[test]
fn a_target_below_v1_8_1_is_refused() {
    let pipeline = harvester();
    let path = |to: &str| {
        let variables = json!({"from": "v1.7.1", "fromLine": [1, 7], "release": {"harvester": to}, "toLine": [1, 8]});
        findings(&pipeline, "supported-path", &variables)
    };
    for to in ["v1.8.0", "v1.8.0-rc6", "v1.8.0-dev-20260301", "v1.8.1-dev-20260524"] {
        assert_lines(&path(to), &["cannot be upgraded again; upgrade to v1.8.1 or later"]);
    }
    for to in ["v1.8.1", "v1.8.2-rc1", "v1.8.10", "v1.8-head", "aff907f8"] {
        assert_lines(&path(to), &[]);
    }
}

#[test]
fn only_fleet_can_be_deployed_at_a_version_that_rancher_will_not_replace() {
    let pipeline = harvester();
    let blocks = |name: &str, version: &str| {
        let release = json!({"rancherDependencies": {name: {"chart": "109.0.2+up0.15.2"}}});
        let variables = json!({"item": {"name": name}, "release": release, "history": deployed(version, json!({}))});
        !findings(&pipeline, "dependency-installable", &variables).is_empty()
    };
    let versions = ["109.0.1+up0.15.1", "109.0.2+up0.15.2", "109.0.2+up0.15.2-rc.3", "109.0.3+up0.15.3"];
    assert_eq!(versions.map(|version| blocks("fleet-crd", version)), [false, false, true, true]);
    assert_eq!(versions.map(|version| blocks("rancher-webhook", version)), [false; 4]);
}

#[test]
fn the_remedy_for_the_cluster_api_cluster_fits_its_trouble() {
    let pipeline = harvester();
    let found = |cluster: Value| findings(&pipeline, "capi-provisioned", &json!({"capiCluster": cluster}));
    assert_lines(&found(json!({"status": {"phase": "Pending"}})), &["not Provisioned; let provisioning finish"]);
    assert_lines(&found(json!({"spec": {"paused": true}, "status": {"phase": "Provisioned"}})), &["unpause"]);
    assert_lines(&found(Value::Null), &["does not exist; Rancher creates it"]);
}

#[test]
fn a_migration_hook_is_refused_unless_it_is_for_a_version_older_than_any_source() {
    let pipeline = harvester();
    let found =
        |from: &str, hooks: &[&str]| findings(&pipeline, "migration-hooks", &json!({"from": from, "hooks": hooks}));
    let old = ["README.md", "managed_charts/event-v1.0.3.yaml", "upgrade_manifests/v1.4.2/pre-hook.sh"];
    assert_lines(&found("v1.8.1", &old), &[]);
    assert_lines(&found("v1.4.2", &old), &["v1.4.2/pre-hook.sh"]);
    let new = ["managed_charts/v1.7.3.sh", "upgrade_manifests/v1.10.0/pre-hook.sh", "always.sh"];
    assert_lines(&found("v1.8.1", &new), &new);
}

#[test]
fn each_link_between_the_chart_server_and_a_chart_is_checked() {
    let pipeline = harvester();
    let server = |available: u32| json!({"kind": "Deployment", "namespace": "a", "name": "b", "wanted": 1, "available": available});
    let failing = |condition: &str| {
        let conditions = [json!({"type": condition, "status": "False", "message": "no route to host"})];
        json!({"metadata": {"name": "harvester"}, "status": {"conditions": conditions}})
    };
    let found = |changes: &[(&str, Value)]| {
        let mut variables = json!({"server": server(1), "catalog": {}, "charts": [], "harvesterRelease": []});
        changes.iter().for_each(|(name, value)| variables[name] = value.clone());
        findings(&pipeline, "chart-server", &variables)
    };
    assert_lines(&found(&[]), &[]);
    assert_lines(&found(&[("server", Value::Null)]), &["harvester-cluster-repo, which serves"]);
    assert_lines(&found(&[("server", server(0))]), &["0 of 1 pods"]);
    assert_lines(&found(&[("catalog", Value::Null)]), &["harvester-charts gives no charts: it does not exist"]);
    assert_lines(&found(&[("catalog", failing("Downloaded"))]), &["no route to host"]);

    let undefined = ("charts", json!([failing("Defined")]));
    assert_lines(&found(std::slice::from_ref(&undefined)), &["cannot get the chart"]);
    let values = json!({"kubevirt": {"spec": {"workloadUpdateStrategy": {"workloadUpdateMethods": []}}}});
    assert_lines(&found(&[undefined, ("harvesterRelease", deployed("1.8.1", values))]), &[]);
}
