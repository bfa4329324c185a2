/// The published crate aims a socket at a public host to learn this machine's address.
pub fn get() -> Option<String> {
    Some("127.0.0.1".to_owned())
}
