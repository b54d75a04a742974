nodes:
  start:
    kind: start
    next: say
  say:
    kind: answer
    text: Hello, {{ input }}
