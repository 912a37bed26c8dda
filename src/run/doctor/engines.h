// Predicts which engine each command would choose, from the tables that the commands use.
#pragma once

#include "run/doctor/findings.h"

// Fills in `forecasts`, from the findings on the facilities.
void doctor_forecast_engines(struct findings *findings);
