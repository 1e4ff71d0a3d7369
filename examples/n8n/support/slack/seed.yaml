channels: [{name: support}]
