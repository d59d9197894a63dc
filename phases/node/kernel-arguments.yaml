read:
  addresses: {hostFiles: /sys/class/net/en*/address}
  bondedAddresses: {hostFiles: /sys/class/net/en*/bonding_slave/perm_hwaddr}
  installation: {hostFile: /oem/harvester.config}
  interfaces: {jq: $addresses + $bondedAddresses | interfaces}
