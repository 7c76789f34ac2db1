//! Ethernet addresses.

use crate::hex_pairs::hex_pairs;

/// An Ethernet address. As text it is six hex pairs joined by colons.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MacAddress(pub [u8; 6]);

/// The text is not a [`MacAddress`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a MAC address is six hex pairs joined by colons")]
#[non_exhaustive]
pub struct InvalidMacAddress;

hex_pairs!(MacAddress, InvalidMacAddress);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mac_address_is_six_hex_pairs() {
        assert_eq!(
            "00:50:56:0A:bb:Cc".parse::<MacAddress>().unwrap().to_string(),
            "00:50:56:0a:bb:cc"
        );
        for odd in
            ["", "00:50:56:0a:bb", "0050560abbcc", "00:50:56:0a:bb:cc:dd", "00:50:56:0a:bb:&="]
        {
            assert_eq!(odd.parse::<MacAddress>(), Err(InvalidMacAddress), "{odd}");
        }
    }
}
