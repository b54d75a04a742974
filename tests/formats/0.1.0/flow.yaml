# A node of every kind. The message chooses among them.
format: 1
title: Every kind · 所有节点
suggestions: [Ann]
max_searches: 7
nodes:
  start: {kind: start, at: [60, 200], next: [way]}
  way:
    kind: switch
    cases:
      - {name: outside, when: [{value: "{{ input }}", test: is, to: outside}]}
      - {name: models, when: [{value: "{{ input }}", test: is, to: models}]}
      - {name: slow, when: [{value: "{{ input }}", test: is, to: slow}]}
    branches: {outside: [track], models: [sort], slow: [sure], else: [name]}

  name: {kind: template, text: "{{ input | upper }}", next: [letters]}
  letters: {kind: for_each, items: "a\nb", output: "{{ letter.text }}", branches: {each: [letter]}, next: [twice]}
  letter: {kind: template, text: "{{ letters.item | upper }}"}
  twice: {kind: loop, times: 2, initial: x, output: "{{ longer.text }}", branches: {each: [longer]}, next: [claim]}
  longer: {kind: template, text: "{{ twice.value }}y"}
  claim: {kind: subflow, flow: expense-approval, input: Taxi 40, next: [greet]}
  greet: {kind: answer, text: "Hello, {{ name.text }} {{ letters.results | join('+') }} {{ twice.value }} {{ claim.text }}"}

  track: {kind: tool, tool: desk.track, arguments: {order: A-1}, next: [hook]}
  hook: {kind: http, method: POST, url: "http://127.0.0.1:36305/hook", body: '{"a": 1}', retries: 1, next: [find], on_error: [failed]}
  failed: {kind: answer, text: "{{ hook.error }}"}
  find: {kind: search, query: paid leave, kbs: [hr], top_k: 1, next: [relate]}
  relate: {kind: graph_search, query: "Who runs Atlas?", kbs: [hr], mode: local, next: [tell]}
  tell: {kind: answer, text: "{{ track.text }} {{ hook.text }} {{ find.found }} {{ relate.found }}"}

  sort:
    kind: classifier
    text: I want a refund
    intents:
      - {name: billing, examples: [I want a refund]}
      - {name: fault, examples: [The app crashes]}
    branches: {billing: [write]}
  write: {kind: llm, model: big, system: Be brief., prompt: "{{ sort.intent }}", next: [hours]}
  hours: {kind: agent, agent: clerk, question: "Who approves leave?", next: [team]}
  team:
    kind: team
    members: [{name: writer, role: Write.}, {name: editor, role: Edit.}]
    next: [sum_up]
  sum_up: {kind: answer, text: "{{ write.text }} {{ hours.text }} {{ team.text }}"}

  sure: {kind: ask, question: "Go on?", choices: [Go], branches: {Go: [double]}}
  double: {kind: code, inputs: {n: "{{ 2 }}"}, code: "def main(n):\n    return n * 2", next: [study]}
  study: {kind: research, question: "{{ input }}", kbs: [hr], breadth: 1, web: false, next: [report]}
  report: {kind: answer, text: "{{ double.result }} {{ study.text }}"}
