# Direct scores first, and dual's whole method only for close pairs and a random tenth.
_target_: dualjudge.judging.Cascade
margin: 0.15  # A pair is close while the margin of its direct scores is nearer zero than this.
escalate_to: null  # A stronger judge for the close pairs, as in openai:MODEL.
escalate_price: null  # Its [input,output] price for a million tokens. Null is the listed price.
max_weight: 0.75  # These two are as for dual.
half_life: 0.15
