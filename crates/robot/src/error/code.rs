//! Robot's names for its errors.

use crate::open_enum::open_enum;

open_enum! {
    /// Robot's name for an error.
    ErrorCode {
        /// A parameter is missing or wrong.
        InvalidInput = "INVALID_INPUT",
        /// There is no such object.
        NotFound = "NOT_FOUND",
        /// This account has no such server.
        ServerNotFound = "SERVER_NOT_FOUND",
        /// The object's state does not allow the call.
        Conflict = "CONFLICT",
        /// Robot failed.
        InternalError = "INTERNAL_ERROR",
        /// The server cannot be reset through Robot.
        ResetNotAvailable = "RESET_NOT_AVAILABLE",
        /// A manual reset is still waiting for a technician.
        ResetManualActive = "RESET_MANUAL_ACTIVE",
        /// The server has no boot configuration.
        BootNotAvailable = "BOOT_NOT_AVAILABLE",
        /// The boot option is already active; deactivate it first.
        BootAlreadyEnabled = "BOOT_ALREADY_ENABLED",
        /// The boot option cannot be activated, presumably because another one is active.
        BootBlocked = "BOOT_BLOCKED",
        /// The account holds this key already, perhaps under another name.
        KeyAlreadyExists = "KEY_ALREADY_EXISTS",
        /// The credentials are wrong.
        /// Callers get this as [`Error::Unauthorized`](crate::Error::Unauthorized).
        Unauthorized = "UNAUTHORIZED",
        /// A quota is exhausted. Callers get this as
        /// [`Error::RateLimited`](crate::Error::RateLimited).
        RateLimitExceeded = "RATE_LIMIT_EXCEEDED",
        /// Robot failed to reset the server.
        ResetFailed = "RESET_FAILED",
        /// Robot failed to activate the boot option.
        BootActivationFailed = "BOOT_ACTIVATION_FAILED",
        /// Robot failed to deactivate the boot option.
        BootDeactivationFailed = "BOOT_DEACTIVATION_FAILED",
        /// Robot failed to store the key.
        KeyCreateFailed = "KEY_CREATE_FAILED",
        /// Robot failed to rename the key.
        KeyUpdateFailed = "KEY_UPDATE_FAILED",
        /// Robot failed to remove the key.
        KeyDeleteFailed = "KEY_DELETE_FAILED",
        /// The server has no wake-on-LAN.
        WolNotAvailable = "WOL_NOT_AVAILABLE",
        /// Robot failed to send the wake-on-LAN packet.
        WolFailed = "WOL_FAILED",
        /// No server of the account has the target address.
        FailoverNewServerNotFound = "FAILOVER_NEW_SERVER_NOT_FOUND",
        /// The failover address is already routed to the target.
        FailoverAlreadyRouted = "FAILOVER_ALREADY_ROUTED",
        /// Another switch of the address is under way.
        FailoverLocked = "FAILOVER_LOCKED",
        /// Robot failed to switch the address.
        FailoverFailed = "FAILOVER_FAILED",
        /// Robot switched the address only in part.
        FailoverNotComplete = "FAILOVER_NOT_COMPLETE",
        /// This account has no such address.
        IpNotFound = "IP_NOT_FOUND",
        /// This account has no such subnet.
        SubnetNotFound = "SUBNET_NOT_FOUND",
        /// Robot failed to change the traffic warnings.
        TrafficWarningUpdateFailed = "TRAFFIC_WARNING_UPDATE_FAILED",
        /// The address has no separate MAC address.
        MacNotFound = "MAC_NOT_FOUND",
        /// The address or subnet cannot have a MAC address of its own.
        MacNotAvailable = "MAC_NOT_AVAILABLE",
        /// The address has a separate MAC address already.
        MacAlreadySet = "MAC_ALREADY_SET",
        /// Robot failed to change the MAC address.
        MacFailed = "MAC_FAILED",
        /// The address has no PTR record.
        RdnsNotFound = "RDNS_NOT_FOUND",
        /// The address has a PTR record already.
        RdnsAlreadyExists = "RDNS_ALREADY_EXISTS",
        /// Robot failed to add the record.
        RdnsCreateFailed = "RDNS_CREATE_FAILED",
        /// Robot failed to change the record.
        RdnsUpdateFailed = "RDNS_UPDATE_FAILED",
        /// Robot failed to remove the record.
        RdnsDeleteFailed = "RDNS_DELETE_FAILED",
        /// The account can have no more vSwitches.
        VSwitchLimitReached = "VSWITCH_LIMIT_REACHED",
        /// An earlier change of the vSwitch is under way.
        VSwitchInProcess = "VSWITCH_IN_PROCESS",
        /// A server would be on two vSwitches with the same VLAN ID.
        VSwitchVlanNotUnique = "VSWITCH_VLAN_NOT_UNIQUE",
        /// The server cannot join a vSwitch.
        VSwitchNotAvailable = "VSWITCH_NOT_AVAILABLE",
        /// The vSwitch can have no more servers.
        VSwitchServerLimitReached = "VSWITCH_SERVER_LIMIT_REACHED",
        /// The server can join no more vSwitches.
        VSwitchPerServerLimitReached = "VSWITCH_PER_SERVER_LIMIT_REACHED",
        /// Robot knows no switch port of the server.
        FirewallPortNotFound = "FIREWALL_PORT_NOT_FOUND",
        /// The server's switch port has no firewall.
        FirewallNotAvailable = "FIREWALL_NOT_AVAILABLE",
        /// This account has no such template.
        FirewallTemplateNotFound = "FIREWALL_TEMPLATE_NOT_FOUND",
        /// An earlier change of the firewall is under way.
        FirewallInProcess = "FIREWALL_IN_PROCESS",
        /// There are too many rules.
        FirewallRuleLimitExceeded = "FIREWALL_RULE_LIMIT_EXCEEDED",
        /// The firewall must stay active.
        FirewallCannotBeDisabled = "FIREWALL_CANNOT_BE_DISABLED",
        /// The server's place in the rack cannot be reserved.
        ServerCancellationReserveLocationFalseOnly = "SERVER_CANCELLATION_RESERVE_LOCATION_FALSE_ONLY",
    }
}
