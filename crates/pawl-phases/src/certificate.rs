//! When X.509 certificates expire. Nothing else of them is read, and nothing is verified.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::civil::DateTime;

const EXPLICIT_VERSION: u8 = 0xa0;
const UTC_TIME: u8 = 0x17;

/// The expiry of each certificate in a PEM text. `None` if one of them cannot be read.
pub fn expiries(pem: &str) -> Option<Vec<String>> {
    let of_block = |block: &str| {
        let encoded: String = block.split_once("-----END")?.0.split_whitespace().collect();
        expiry(&BASE64_STANDARD.decode(encoded).ok()?)
    };
    pem.split("-----BEGIN CERTIFICATE-----").skip(1).map(of_block).collect()
}

/// The `notAfter` of a certificate in DER form, as `2026-01-31T12:00:00Z`.
pub fn expiry(der: &[u8]) -> Option<String> {
    let (_, certificate) = elements(der).next()?;
    let (_, signed) = elements(certificate).next()?;
    // The serial number, the algorithm and the issuer come before it.
    let (_, validity) = elements(signed).skip_while(|(tag, _)| *tag == EXPLICIT_VERSION).nth(3)?;
    let (tag, time) = elements(validity).nth(1)?;
    let time = str::from_utf8(time).ok()?;
    let century = match tag {
        UTC_TIME if time < "50" => "20",
        UTC_TIME => "19",
        _ => "",
    };
    Some(DateTime::strptime("%Y%m%d%H%M%SZ", format!("{century}{time}")).ok()?.strftime("%FT%TZ").to_string())
}

/// The tag and the content of each element, as far as they are well-formed.
fn elements(mut bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[tag, first], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match first {
            ..=0x7f => (usize::from(first), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first - 0x80))?;
                (digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)), rest)
            }
            _ => return None,
        };
        let content;
        (content, bytes) = rest.split_at_checked(length)?;
        Some((tag, content))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expiring_in(year: i32) -> rcgen::Certificate {
        let mut parameters = rcgen::CertificateParams::default();
        parameters.not_after = rcgen::date_time_ymd(year, 3, 4);
        parameters.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap()
    }

    #[test]
    fn each_form_of_time_is_read_from_a_chain() {
        let chain = [1999, 2031, 2051].map(|year| expiring_in(year).pem()).join("\n").replace('\n', "\r\n");
        let times = ["1999-03-04T00:00:00Z", "2031-03-04T00:00:00Z", "2051-03-04T00:00:00Z"];
        assert_eq!(expiries(&chain).unwrap(), times);
        assert_eq!(expiries("no certificate"), Some(Vec::new()));
    }

    #[test]
    fn a_certificate_that_is_cut_short_has_no_expiry() {
        let certificate = expiring_in(2031);
        assert!((0..certificate.der().len()).all(|length| expiry(&certificate.der()[..length]).is_none()));
    }
}
