//! What is wrong with a kubeconfig or a credential plugin. kube's own messages quote them, tokens included.

use kube::client::AuthError;
use kube::config::KubeconfigError;
use serde_saphyr::Error as YamlError;

/// Says what is wrong with a kubeconfig, without any of its content.
pub fn about_kubeconfig(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(error) => about_yaml(error),
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        KubeconfigError::LoadContext(_) => "the kubeconfig has no such context".into(),
        KubeconfigError::ParseCertificates(_) => "its certificate authority is not in PEM form".into(),
        other => other.to_string(),
    }
}

/// `None` if the error is not about what a credential plugin printed. A plugin runs when the client is made, and again
/// before any request that finds its last token expired.
pub(super) fn about_plugin(error: &kube::Error) -> Option<String> {
    let auth_error = match error {
        kube::Error::Auth(error) => error,
        kube::Error::Service(error) => error.downcast_ref()?,
        _ => return None,
    };
    Some(match auth_error {
        AuthError::AuthExecRun { cmd, out } => format!("the credential plugin {cmd} failed ({})", out.status),
        AuthError::AuthExecParse(error) => {
            format!("the credential plugin printed no ExecCredential: {}", about_yaml(error))
        }
        AuthError::MalformedTokenExpirationDate(_) | AuthError::ParseTokenKey(_) => {
            "the credential plugin printed a malformed credential".into()
        }
        _ => return None,
    })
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
