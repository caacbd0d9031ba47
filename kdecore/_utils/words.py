"""What figures and tables call a study's losses, methods and quantities."""

LOSS_NAMES = {"l1": "$L_1$", "l2": "$L_2$", "w1": "$W_1$", "ise": "ISE", "kl": "KL"}
METHOD_NAMES = {"full": "full KDE"}
QUANTITY_NAMES = {"risk": "risk", "least_size": "least size", "kept": "points kept"}
