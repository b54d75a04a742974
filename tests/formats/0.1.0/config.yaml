format: 1
models:
- name: big
  kind: chat
  base_url: http://127.0.0.1:39969/v1
  model: scripted-model
  priority: 1
  input_price: 2.0
- name: eyes
  kind: vision
  base_url: http://127.0.0.1:39969/v1
  model: scripted-model
  priority: 1
mcp:
- name: desk
  url: http://127.0.0.1:36305/mcp
  timeout: 9
  enabled: true
connectors:
- name: wiki
  kind: dify
  url: http://127.0.0.1:36305/v1
  dataset: Handbook
  model: builtin
  timeout: 10
agents:
- name: default
  settings: {}
  intents: []
  samples: []
- name: clerk
  settings:
    top_k: 4
    title: 文员
    knowledge: chosen
    kbs:
    - hr
  intents:
  - name: HR
    children:
    - name: Leave
      kind: kb
      description: 年假
      kbs:
      - hr
      top_k: 3
      template: Be brief.
      examples:
      - How much leave?
  - name: Hours
    kind: system
    reply: Nine to five.
    examples:
    - When do you open?
    - 你们几点开门
  - name: Orders
    kind: mcp
    tool: desk.track
    arguments:
    - name: order
      description: order number
      type: code
    examples:
    - Where is my parcel?
  samples:
  - question: Who approves leave?
    answer: Your manager.
    rewordings:
    - 请假找谁批准
    counter_examples:
    - Who approves expenses?
    expires: '2999-01-01'
  - question: How many days of paid leave do staff get?
    answer: Staff get ten days of paid leave a year [1].
    cites:
    - n: 1
      kb: hr
      document: handbook.md
      page: null
      quote: Staff get ten days of paid leave a year.
      fingerprint: 00cbc3f86e976428b8bf234e6eb1e525
- name: doer
  settings:
    knowledge: none
    long_memory: true
    tools:
    - desk
    skills:
    - letters
  intents: []
  samples: []
