format: 1
models:
- name: big
  kind: chat
  base_url: http://127.0.0.1:40167/v1
  model: scripted-model
  priority: 1
mcp: []
connectors: []
agents:
- name: default
  settings: {}
  intents: []
  samples: []
- name: clerk
  settings:
    knowledge: chosen
    kbs:
    - hr
  intents: []
  samples: []
