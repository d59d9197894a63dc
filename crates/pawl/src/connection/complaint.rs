//! What is wrong with a kubeconfig or a credential plugin. kube's own messages quote them, tokens included.

use kube::client::AuthError;
use kube::config::KubeconfigError;
use serde_saphyr::Error as YamlError;

pub(super) fn about_kubeconfig(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(error) => about_yaml(error),
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        KubeconfigError::LoadContext(_) => "the kubeconfig has no such context".into(),
        KubeconfigError::ParseCertificates(_) => "its certificate authority is not in PEM form".into(),
        other => other.to_string(),
    }
}

/// For an error from making a client, which is when a credential plugin first runs.
pub(crate) fn about_client(error: anyhow::Error) -> anyhow::Error {
    let cause = error.downcast_ref().map_or_else(|| format!("{error:#}"), about_request);
    anyhow::anyhow!("cannot set up the connection to the cluster: {cause}")
}

/// A credential plugin runs again before any request that finds its last token expired.
fn about_request(error: &kube::Error) -> String {
    let auth_error = match error {
        kube::Error::Auth(error) => Some(error),
        kube::Error::Service(error) => error.downcast_ref(),
        _ => None,
    };
    match auth_error {
        Some(AuthError::AuthExecRun { cmd, out }) => format!("the credential plugin {cmd} failed ({})", out.status),
        Some(AuthError::AuthExecParse(error)) => {
            format!("the credential plugin printed no ExecCredential: {}", about_yaml(error))
        }
        Some(AuthError::MalformedTokenExpirationDate(_) | AuthError::ParseTokenKey(_)) => {
            "the credential plugin printed a malformed credential".into()
        }
        _ => error.to_string(),
    }
}

/// The place and the kind of a fault. Only the parser's messages about syntax are free of the document's values.
fn about_yaml(error: &YamlError) -> String {
    let cause = match error.without_snippet() {
        YamlError::ExternalMessage { msg, .. } => msg.clone(),
        YamlError::SerdeMissingField { field, .. } => format!("the field `{field}` is missing"),
        YamlError::DuplicateMappingKey { .. } => "a key appears twice".into(),
        YamlError::UnknownAnchor { .. } => "an alias has no anchor".into(),
        YamlError::Eof { .. } => "it ends too early".into(),
        _ => "this is not the kind of value that belongs here".into(),
    };
    match error.location() {
        Some(place) => format!("line {}, column {}: {cause}", place.line(), place.column()),
        None => cause,
    }
}
