"""The cost of each kind of plan.

The search tries cheap plans first, and the costs along one branch of a proof must fit its budget.
They affect only which proof is found, and how soon.
"""

FREE = 0
ABSOLUTE_VALUE = 0.01

# Factoring, and changes of variables.
PRODUCT = 0.2
SIGN_OF_A_FACTOR = 0.5
SCALING = 0.5
NAMING = 3
NAMING_PER_RANK = 0.25
"""Added for each expression that was offered for naming before this one."""

# Bounding terms, or comparing two sides.

MANY_TANGENTS = 0.6
"""For three or more logarithms, where little else works."""
FEW_TANGENTS = 1.5
EXPONENTIAL_OF_LOGARITHMS = 1
EXPONENTIAL_OF_A_MIXED_SUM = 2.5
COMPARISON_OF_TWO_TERMS = 1.2
COMPARISON_OF_MANY_TERMS = 2.5
SPLIT_BEFORE_COMPARISON = 0.5
"""Added to the cost of the comparison."""
DROPPED_TERM = 2
TANGENT_OF_AN_EXPONENTIAL = 2.5

# Differentiating.
ALGEBRAIC_CURVATURE = 0.7
RECURRENCE = 0.8
MONOTONE = 1
CONVEX = 1
CONCAVE = 1.1
DERIVATIVE_PER_RANK = 0.3
"""Added for each choice of variable and divisor that looks more promising."""
DERIVATIVE_WITHOUT_PROGRESS = 2
"""Added if the derivative looks harder than the expression."""

# Splitting the region, by the sign of a quantity or at a point, to prepare for differentiating.
WIDTH_OF_A_RANGE = 1
SIGN_OF_A_DIVISOR = 2
SIGN_OF_A_SLOPE = 1.7
TIGHT_TURNING_POINT = 1.7
LOOSE_TURNING_POINT = 2.4
DOMAIN_OF_A_TURNING_POINT = 2.4
INFLECTION = 2.6
CUT_AT_A_TIGHT_POINT = 1.6
CUT_BEFORE_A_TURN = 1.8
CUT_WITHOUT_A_TURN = 3.5

# Last resorts.
BOUNDARY = 2
ORDER_OF_BOUNDS = 3
BOX = 5
NEEDLESS_INTEGER_SPLIT = 6
"""For a claim that seems true between the integers too."""
