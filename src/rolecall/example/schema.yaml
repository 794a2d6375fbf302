# The bundled example. Its texts are fiction, written and labelled by a language model.
types:
  rescue:
    description: Someone brings a person or an animal out of danger.
    template: "{rescuer} rescued {rescued} at {place}"
    roles: [rescuer, rescued, place]
  theft:
    description: Someone takes property that is not theirs.
    template: "{thief} stole {item} at {place}"
    roles: [thief, item, place]
