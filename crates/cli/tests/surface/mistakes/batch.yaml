version: 1
contracts: [unit.yaml]
repeat: 3
