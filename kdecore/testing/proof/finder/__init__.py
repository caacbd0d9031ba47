"""The search for a proof. It may guess as it likes, because the checker replays what it finds.

A plan is one of the checker's rules with its arguments, and a tactic is a function that proposes
plans for a goal. A claim is tight where its two sides are equal. A fact "seems" true if it holds at
the sample points. A term's kernel is its product of functions' values, such as exp(x) in x exp(x).
"""
