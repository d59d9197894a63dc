//! Changes to the process's own environment. They are made once, before there is a second thread.

use crate::notify;

const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];

/// Call this after the command line has been read, and before any thread is started.
#[expect(unsafe_code, reason = "with a single thread, nothing can read the environment meanwhile")]
pub(crate) fn prepare() {
    // The address is a secret, which Helm and other programs would inherit.
    unsafe { std::env::remove_var(notify::VARIABLE) };
    for name in NO_PROXY {
        if let Ok(entries) = std::env::var(name) {
            unsafe { std::env::set_var(name, without_malformed(&entries)) };
        }
    }
}

/// kubectl passes over a malformed entry, such as the empty one after a last comma. kube refuses the kubeconfig.
fn without_malformed(entries: &str) -> String {
    let is_sound = |entry: &&str| {
        entry.parse::<ipnet::IpNet>().is_ok()
            || entry.parse::<std::net::IpAddr>().is_ok()
            || entry.parse::<http::Uri>().is_ok_and(|uri| uri.host().is_some())
    };
    let entries: Vec<&str> = entries.split(',').map(str::trim).collect();
    if entries.contains(&"*") { "*".into() } else { entries.into_iter().filter(is_sound).collect::<Vec<_>>().join(",") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_entries_that_can_match_nothing_are_taken_out() {
        let sound = ".svc,*.a.test,a.test:443,10.0.0.0/8,::1,[::1]:443";
        assert_eq!(without_malformed(&format!(",<local>, {sound},no good,")), sound);
        assert_eq!(without_malformed("a.test, *"), "*");
    }
}
