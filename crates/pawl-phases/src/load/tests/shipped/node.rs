//! The node stage, and the checks of whether a cluster is ready for it.

use super::*;
use crate::model::FileChange;

const GIB: u64 = 1 << 30;

/// What a `hostFile` step makes of a text, or its complaint.
fn edited(id: &str, text: Option<&str>, variables: &Value) -> Result<String, String> {
    let pipeline = sound(Pipeline::load("post-drain"));
    let Action::HostFile(file) = pipeline.step(id).unwrap().action() else { panic!("{id} changes no file") };
    let FileChange::Edit(jq) = file.change() else { panic!("{id} is no edit") };
    let values = jq.program().variables().iter().map(|name| Data::from(&variables[name])).collect();
    let outputs = jq.program().run(&Data::from(&json!(text)), values).map_err(|error| format!("{error:?}"))?;
    Ok(outputs[0].json().unwrap().as_str().unwrap().into())
}

fn check(id: &str, variables: Value) -> Vec<String> {
    findings(&sound(Pipeline::load("harvester")), id, &variables)
}

fn nodes(count: usize, witnesses: usize) -> Value {
    let node = |index| {
        let labels = json!({"harvesterhci.io/managed": "true", "rack": format!("{index}")});
        json!({"name": format!("node-{index}"), "labels": labels, "witness": index >= count - witnesses})
    };
    (0..count).map(node).collect()
}

#[test]
fn kernel_arguments_are_added_once_and_the_block_keeps_its_size_and_its_other_variables() {
    let interface = |name, last| json!({"name": name, "address": format!("02:00:00:00:00:{last}")});
    let interfaces = [interface("eno1", "0a"), interface("eno2", "0b"), interface("eno2.7", "0b")];
    let mut variables = json!({"running": "old", "release": {"os": "new"}, "interfaces": interfaces});
    let block = |lines: &str| format!("{:#<1024}", format!("# GRUB Environment Block\n{lines}"));
    let before = block("site=a\\\\b\nthird_party_kernel_args=multipath=on ifname=lan:02:00:00:00:00:0A\n");

    let after = edited("kernel-arguments", Some(&before), &variables).unwrap();
    let arguments = "multipath=on ifname=lan:02:00:00:00:00:0A ifname=eno2:02:00:00:00:00:0b";
    assert_eq!(after, block(&format!("site=a\\\\b\nthird_party_kernel_args={arguments}\n")));
    assert_eq!(edited("kernel-arguments", Some(&after), &variables).unwrap(), after);
    let full = block(&format!("site={}\n", "x".repeat(980)));
    assert!(edited("kernel-arguments", Some(&full), &variables).unwrap_err().contains("grubenv is full"));

    variables["running"] = "new".into();
    assert_eq!(edited("kernel-arguments", None, &variables).unwrap(), block("third_party_kernel_args=multipath=off\n"));
    variables["installation"] = "os: {externalstorage: {enabled: true}}".into();
    assert_eq!(edited("kernel-arguments", None, &variables).unwrap(), block(""));
}

#[test]
fn cpu_is_reserved_by_the_number_of_cores_unless_the_node_has_a_reservation() {
    let reserved =
        |cores: &str, text| edited("reserve-cpu", text, &json!({"node": {"status": {"capacity": {"cpu": cores}}}}));
    for (cores, system, kube) in [("1", 368, 552), ("8", 392, 588), ("64", 504, 756)] {
        let written: Value = crate::yaml::parse(&reserved(cores, Some("")).unwrap()).unwrap();
        let wanted = [format!("system-reserved=cpu={system}m"), format!("kube-reserved=cpu={kube}m")];
        assert_eq!(written, json!({"kubelet-arg+": wanted}));
    }
    assert_eq!(reserved("8", Some("mine")).unwrap(), "mine");
}

#[test]
fn a_vm_cannot_move_unless_another_node_matches_its_affinity() {
    let found = |terms: Value| {
        let guest = json!({"name": "a/b", "node": "node-0", "selector": {}, "terms": terms});
        check("vms-migratable", json!({"placements": nodes(3, 1), "guests": [guest]})).len()
    };
    let term = |operator, values: &[&str]| json!({"matchExpressions": [{"key": "rack", "operator": operator, "values": values}]});
    let by_name = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-1"]}]});
    for terms in
        [Value::Null, json!([term("In", &["9"]), term("Gt", &["0"])]), json!([term("Exists", &[])]), json!([by_name])]
    {
        assert_eq!(found(terms.clone()), 0, "{terms}");
    }
    for term in
        [json!({}), term("In", &["0", "2"]), term("NotIn", &["1"]), term("DoesNotExist", &[]), term("Lt", &["1"])]
    {
        assert_eq!(found(json!([term])), 1, "{term}");
    }
}

#[test]
fn two_storage_nodes_need_two_replicas_and_three_need_health() {
    let found = |nodes: Value, ready: u32| {
        let volumes =
            [json!({"name": "v", "wanted": 3, "state": "attached", "robustness": "degraded", "claim": "a/b"})];
        let engines = [json!({"volume": "v", "ready": ready, "rebuilt": 40})];
        check("volumes-healthy", json!({"placements": nodes, "volumes": volumes, "engines": engines, "replicas": []}))
    };
    assert_lines(
        &found(nodes(3, 0), 2),
        &["block: volume v (PVC a/b) is degraded, with 2 of 3 replicas; a rebuild is at 40%"],
    );
    assert_lines(&found(nodes(3, 1), 2), &[]);
    assert_lines(&found(nodes(3, 1), 1), &["1 of 3"]);

    let lone = ["attached", "detached"].map(|state| json!({"name": "v", "wanted": 1, "state": state}));
    assert_lines(&check("single-replica", json!({"placements": nodes(2, 0), "volumes": lone})), &["block", "warn"]);
    assert_lines(&check("single-replica", json!({"placements": nodes(1, 0), "volumes": lone})), &[]);
}

#[test]
fn free_addresses_leave_out_the_ends_of_the_range_and_count_each_exclusion_once() {
    let found = |managers: usize, upgrade: Value| {
        let exclude = ["10.0.0.0/30", "10.0.0.2/32", "10.0.0.14/31", "10.9.0.0/24"];
        check(
            "storage-addresses",
            json!({
                "storageNetwork": {"value": json!({"range": "10.0.0.0/28", "exclude": exclude}).to_string()},
                "rwxNetwork": {"default": r#"{"share-storage-network": true}"#},
                "addressPools": [{"name": "10.0.0.0-28", "allocated": 6}],
                "instanceManagers": vec!["m"; managers], "imageManagers": [], "upgrade": upgrade,
            }),
        )
    };
    assert_lines(&found(4, json!({})), &[]);
    assert_lines(&found(4, Value::Null), &["has 4 free addresses, and the upgrade needs 5"]);

    let rwx = json!({"value": r#"{"network": {"range": "10.0.0.0/30"}}"#});
    let pools = [json!({"name": "10.0.0.0-30", "allocated": 2})];
    assert_lines(&check("rwx-addresses", json!({"rwxNetwork": rwx, "addressPools": pools})), &["no free address"]);
}

#[test]
fn room_is_judged_by_each_kubelets_threshold_and_by_the_other_nodes_memory() {
    let disk = json!({"usedBytes": 75 * GIB, "capacityBytes": 100 * GIB});
    let disks = json!({"summaries": {"a": disk, "b": disk, "c": null}, "thresholds": {"b": 90}});
    assert_lines(&check("free-space", disks), &["disk of a above 85%: 3072 MiB", "note: the kubelet of c"]);

    let hosts = ["a", "b"].map(|name| json!({"name": name, "memory": 10 * GIB}));
    let pods = [json!({"node": "a", "memory": 6 * GIB, "guest": true}), json!({"node": "b", "memory": 5 * GIB})];
    assert_lines(&check("room-for-vms", json!({"hosts": hosts, "pods": pods})), &["node a ask for 6144 MiB"]);
}

#[test]
fn an_expired_certificate_blocks_and_one_that_is_about_to_expire_warns() {
    let served = json!({"a": ["2026-01-01T00:00:00Z"], "b": ["2026-02-05T00:00:00Z"], "c": ["2027-01-01T00:00:00Z"]});
    let found = check("api-certificates", json!({"served": served, "now": "2026-02-01T00:00:00Z"}));
    assert_lines(
        &found,
        &["block: a certificate of the API server at a expired", "warn: a certificate of the API server at b"],
    );
}
