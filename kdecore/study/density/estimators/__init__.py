"""Classical density estimators, which `kdecore.study.estimators` exports."""
